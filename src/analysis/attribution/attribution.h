#pragma once

#include <vector>

#include "analysis/attribution/range_index.h"
#include "base/pinned.h"

namespace gpuprof::analysis {

/// Says which ranges a launch belongs to: those of its own thread, and around them those of a
/// thread that it works for. See lending.h.
class Attribution : Pinned {
 public:
  Attribution(const Trace& trace, const Launches& launches, const RangeIndex& index,
              bool same_thread);

  /// The last of the call's ranges, or kNone.
  RangeId innermost(CallId launch) const;

  /// Appends the call's ranges, outermost first.
  void append_ranges(CallId launch, std::vector<RangeId>& out) const;

  /// Appends what the range inherits and lies within, and then the range.
  void append_path(RangeId range, std::vector<RangeId>& out) const;

  const ParentThreads& parent_threads() const { return parents_; }

 private:
  const Trace& trace_;
  const RangeIndex& index_;
  ParentThreads found_;
  const ParentThreads& parents_ = trace_.parent_threads ? *trace_.parent_threads : found_;
};

}  // namespace gpuprof::analysis
