#pragma once

#include "analysis/diagnosis/findings/rules.h"

namespace gpuprof::analysis::rules {

/// Launches of one kernel, one after another in one stream and one step.
struct KernelRuns {
  /// A longer run is taken for a loop over time steps.
  static constexpr int64_t kLargestBatch = 32;

  explicit KernelRuns(const Subject& subject);

  /// For each operation, how many come before it in such a run, up to 255.
  IdVector<OpId, uint8_t> places;
  /// The kernels that come in the same short runs again and again, as the parts of one job do.
  IdVector<VariantId, char> comes_in_batches;
};

}  // namespace gpuprof::analysis::rules
