#pragma once

#include <vector>

#include "analysis/core/range_index.h"
#include "base/pinned.h"

namespace gpuprof::analysis {

/// For each GPU operation, the call that launched it, or kNone.
using Launches = IdVector<OpId, CallId>;
Launches find_launches(const Trace& trace);

/// Says which ranges a launch belongs to, across threads.
///
/// A launch's unit is its outermost range on its own thread, or else the call itself. It inherits
/// the ranges of another thread of its process that wholly contain the unit, if that thread
/// launched no GPU work during the unit. If several threads qualify, it inherits none. That is how
/// PyTorch's backward pass, launched by a helper while the caller waits, finds the caller's ranges.
class Attribution : Pinned {
 public:
  Attribution(const Trace& trace, const Launches& launches, const RangeIndex& index,
              bool same_thread);

  /// Appends the call's ranges, outermost first.
  void append_ranges(CallId launch, std::vector<RangeId>& out) const;

  /// Appends what the range inherits and lies within, and then the range.
  void append_path(RangeId range, std::vector<RangeId>& out) const;

  const ParentThreads& parent_threads() const { return parents_; }

 private:
  void find_parent_threads(const Launches& launches);
  void prepend_inherited(size_t own_start, std::vector<RangeId>& out) const;

  const Trace& trace_;
  const RangeIndex& index_;
  ParentThreads found_;
  const ParentThreads& parents_ = trace_.parent_threads ? *trace_.parent_threads : found_;
};

}  // namespace gpuprof::analysis
