#pragma once

#include <vector>

#include "analysis/core/launches.h"
#include "analysis/core/range_index.h"

namespace gpuprof::analysis {

/// Says which ranges a launch belongs to, across threads.
///
/// A launch's unit is its outermost range on its own thread, or else the call itself. It inherits
/// the ranges of another thread of its process that wholly contain the unit, if that thread
/// launched no GPU work during the unit. If several threads qualify, it inherits none. That is how
/// PyTorch's backward pass, launched by a helper while the caller waits, finds the caller's ranges.
class Attribution {
 public:
  Attribution(const Trace& trace, const Launches& launches, const RangeIndex& index,
              bool same_thread);

  /// Appends the call's ranges, outermost first.
  void append_ranges(CallId launch, std::vector<RangeId>& out) const;

  /// Appends what the range inherits and lies within, and then the range.
  void append_path(RangeId range, std::vector<RangeId>& out) const;

  const ParentThreads& parent_threads() const { return parent_threads_; }

 private:
  struct Unit {
    Interval time;
    ThreadId thread;
    /// Where the answer goes.
    ThreadId* parent_thread;
  };

  void find_parent_threads(const Launches& launches);
  void match_units(std::vector<Unit>& units, std::vector<Unit>& outermost) const;
  bool launches_during(ThreadId thread, Interval time) const;
  void prepend_inherited(size_t own_start, std::vector<RangeId>& out) const;

  const Trace& trace_;
  const RangeIndex& index_;
  /// Merged and in order.
  IdVector<ThreadId, std::vector<Interval>> launch_times_;
  ParentThreads parent_threads_;
};

}  // namespace gpuprof::analysis
