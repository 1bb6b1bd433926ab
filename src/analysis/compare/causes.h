#pragma once

#include "analysis/elapsed/breakdown.h"

namespace gpuprof::analysis {

/// Something that moved the elapsed time.
struct Cause {
  struct Part {
    /// A kernel, a kind of copy, a region's path or a call. Empty for none.
    std::string name;
    std::string key;
    int64_t change = 0;
  };

  /// A whole() one.
  Component component;
  /// In nanoseconds: the sum of the parts.
  int64_t change = 0;
  /// Largest first.
  std::vector<Part> parts = {};
  /// The names of the one or two parts that are most of it, or for idle time the region that is.
  std::vector<std::string> chiefly = {};
  /// What of the change is theirs.
  int64_t chief_change = 0;
};

/// They add up to `change`. The largest that goes its way is first, and then the others by size.
std::vector<Cause> find_causes(const Breakdown& base, const Breakdown& next, int64_t change);

}  // namespace gpuprof::analysis
