#pragma once

#include <string>
#include <vector>

#include "analysis/compare/comparison.h"

namespace gpuprof::analysis {

/// The gate that needs no budget file.
struct GrowthVerdict {
  /// What grew by more than the limit: kernels, then regions, then totals.
  std::vector<Change> breaches;
  /// Why the new trace cannot be trusted to pass.
  std::vector<std::string> faults;
  std::vector<std::string> warnings;

  bool has_passed() const { return breaches.empty() && faults.empty(); }
};

/// Limits total kernel time, total copy time, and each kernel, graph and region that has 1% of the
/// baseline's GPU time. If the baseline has no GPU work, it limits the regions' wall time.
GrowthVerdict judge_growth(const Digest& baseline, const Digest& digest, double max_percent);

}  // namespace gpuprof::analysis
