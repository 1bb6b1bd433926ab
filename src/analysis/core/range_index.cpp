#include "analysis/core/range_index.h"

#include <algorithm>
#include <array>

#include "analysis/core/ordering.h"
#include "base/parallel.h"

namespace gpuprof::analysis {

bool is_outer(const Trace& trace, RangeId a, RangeId b) {
  const Range& first = trace.ranges[a];
  const Range& second = trace.ranges[b];
  if (first.time != second.time) return outer_first(first.time, second.time);
  // Ranges clipped to the same window are stored as they ended, innermost first.
  const auto rank = [](const Range& range, RangeId id) {
    return (range.flags != 0 ? -1 : 1) * (int64_t{index_of(id)} + 1);
  };
  return rank(first, a) < rank(second, b);
}

RangeIndex::RangeIndex(const Trace& trace)
    : trace_(trace),
      threads_(trace.threads.size()),
      parents_(trace.ranges.size(), kNone<RangeId>),
      positions_(trace.ranges.size()) {
  for (const RangeId id : trace.ranges.ids()) {
    const Range& range = trace.ranges[id];
    if (range.thread == range.end_thread) threads_[range.thread].ranges.push_back(id);
  }
  parallel_for(threads_.size(),
               [this](size_t thread) { index_thread(threads_[id_at<ThreadId>(thread)]); });
}

void RangeIndex::index_thread(ThreadRanges& thread) {
  sort_nearly_sorted(thread.ranges,
                     [this](RangeId a, RangeId b) { return is_outer(trace_, a, b); });
  thread.starts.reserve(thread.ranges.size());
  RangeId open = kNone<RangeId>;
  for (const RangeId id : thread.ranges) {
    const Interval time = trace_.ranges[id].time;
    while (open != kNone<RangeId> && trace_.ranges[open].time.end < time.end) {
      if (trace_.ranges[open].time.end > time.start) thread.is_nested = false;
      open = parents_[open];
    }
    // A range of no length, where one range ends and the next starts, lies in both.
    if (time.start == time.end && open != kNone<RangeId> &&
        trace_.ranges[open].time.start == time.start)
      thread.is_nested = false;
    parents_[id] = open;
    positions_[id] = static_cast<uint32_t>(thread.starts.size());
    thread.starts.push_back(time.start);
    open = id;
  }
}

// Ranges between one and its parent end earlier than it does, so they can be skipped.
RangeId RangeIndex::climb(RangeId range, Nanos end) const {
  while (range != kNone<RangeId> && trace_.ranges[range].time.end < end) range = parents_[range];
  return range;
}

RangeId RangeIndex::innermost(ThreadId thread, Interval time) const {
  const ThreadRanges& ranges = threads_[thread];
  // Callers go through events nearly in order, so the last answer is a good place to start.
  thread_local std::array<size_t, 64> hints{};
  size_t& started = hints[index_of(thread) % hints.size()];
  started = partition_point_near(ranges.starts, started,
                                 [time](Nanos start) { return start <= time.start; });
  return started == 0 ? kNone<RangeId> : climb(ranges.ranges[started - 1], time.end);
}

void RangeIndex::append_from(RangeId innermost, Interval time, std::vector<RangeId>& out) const {
  if (innermost == kNone<RangeId>) return;
  const ThreadRanges& thread = threads_[trace_.ranges[innermost].thread];
  const bool parents_suffice = thread.is_nested && time.start != time.end;
  const auto first = static_cast<ptrdiff_t>(out.size());
  for (RangeId range = innermost; range != kNone<RangeId>;) {
    out.push_back(range);
    const uint32_t position = positions_[range];
    range = parents_suffice || position == 0 ? parents_[range]
                                             : climb(thread.ranges[position - 1], time.end);
  }
  std::reverse(out.begin() + first, out.end());
}

void RangeIndex::append_enclosing(ThreadId thread, Interval time, std::vector<RangeId>& out) const {
  append_from(innermost(thread, time), time, out);
}

void RangeIndex::append_path(RangeId range, std::vector<RangeId>& out) const {
  append_from(parents_[range], trace_.ranges[range].time, out);
  out.push_back(range);
}

}  // namespace gpuprof::analysis
