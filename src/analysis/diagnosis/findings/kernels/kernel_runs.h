#pragma once

#include "analysis/diagnosis/findings/rules.h"

namespace gpuprof::analysis::rules {

/// Launches of one kernel, one after another in one stream and one step.
struct KernelRuns {
  explicit KernelRuns(const Subject& subject);

  /// For each operation, true if it continues such a run.
  std::vector<bool> continues;
  /// The kernels that come in the same short runs again and again, as the parts of one job do. A
  /// loop over time steps comes in one long run.
  IdVector<VariantId, char> comes_in_batches;
};

}  // namespace gpuprof::analysis::rules
