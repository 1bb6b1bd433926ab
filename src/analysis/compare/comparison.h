#pragma once

#include "analysis/compare/changes.h"
#include "analysis/compare/elapsed_change.h"

namespace gpuprof::analysis {

/// All that `gpuprof diff` says. It points into the runs.
struct Comparison : Changes {
  struct Side {
    std::string path;
    size_t steps = 0;
    /// The region that marks them, if one does.
    std::string step_region;
    /// The share of the GPUs' spans in which they were busy, in percent.
    std::optional<double> utilization;
  };
  Side base;
  Side next;
  ElapsedChange elapsed;
  /// Of the lists of changes.
  Footing footing;
  /// The large changes of `work` that the elapsed time did not follow.
  std::vector<Change> without_effect;
  /// Why the two may not be comparable, and peer copies that became staged.
  std::vector<std::string> warnings;
};

Comparison compare(const Runs& base, const Runs& next, Basis basis);

}  // namespace gpuprof::analysis
