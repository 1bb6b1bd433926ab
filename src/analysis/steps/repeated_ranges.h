#pragma once

#include "analysis/core/analysis.h"

namespace gpuprof::analysis {

/// A unit of the program's work, such as a request or a step, on any thread.
struct RepeatedRange {
  /// With its numbers folded.
  std::string name;
  /// The one that most of its time is in.
  RegionId region;
  std::vector<RangeId> instances = {};
};

/// The ranges with at least `fewest` instances that lie in no other such, with the most time first.
/// PyTorch's operators and modules are parts of a unit, and so are left out.
std::vector<RepeatedRange> find_repeated_ranges(const Analysis& analysis, int64_t fewest);

}  // namespace gpuprof::analysis
