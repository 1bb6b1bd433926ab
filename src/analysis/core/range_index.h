#pragma once

#include <span>
#include <vector>

#include "base/system/parallel.h"
#include "model/trace.h"

namespace gpuprof::analysis {

/// Says which ranges of a thread contain an interval. Ranges may overlap in part, as those of
/// different domains do. One that ends on another thread contains nothing.
class RangeIndex {
 public:
  explicit RangeIndex(const Trace& trace);

  /// Each range comes before those that it contains.
  std::span<const RangeId> ranges_of(ThreadId thread) const { return threads_[thread].ranges; }

  /// The latest-starting range that contains this one, or kNone.
  RangeId parent(RangeId range) const { return parents_[range]; }

  /// True if any two ranges of the thread are apart or one within the other. Then all that
  /// contains a range is its chain of parents.
  bool is_nested(ThreadId thread) const { return threads_[thread].is_nested; }

  RangeId innermost(ThreadId thread, Interval time) const;

  /// The latest-starting range that is open at `time`, or kNone, and the time when that changes.
  std::pair<RangeId, Nanos> open_at(ThreadId thread, Nanos time) const;

  /// Appends every range that contains `time`, outermost first.
  void append_enclosing(ThreadId thread, Interval time, std::vector<RangeId>& out) const;

  /// Appends the ranges that contain `range`, and then the range.
  void append_path(RangeId range, std::vector<RangeId>& out) const;

 private:
  struct ThreadRanges {
    std::vector<RangeId> ranges;
    PackedInts starts;
    bool is_nested = true;
  };

  void index_thread(ThreadRanges& thread);
  size_t count_started(ThreadId thread, Nanos time) const;
  RangeId previous(RangeId range) const;
  RangeId climb(RangeId range, Nanos end) const;
  void append_from(RangeId innermost, Interval time, std::vector<RangeId>& out) const;

  const Trace& trace_;
  IdVector<ThreadId, ThreadRanges> threads_;
  IdVector<RangeId, RangeId> parents_;
  /// Each range's place among its thread's. Only ranges that overlap in part need it.
  Lazy<IdVector<RangeId, uint32_t>> positions_;
};

/// Orders ranges so that each comes before those that it contains.
bool is_outer(const Trace& trace, RangeId a, RangeId b);

}  // namespace gpuprof::analysis
