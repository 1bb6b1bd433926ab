#include "analysis/core/range_index.h"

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
    : trace_(trace), threads_(trace.threads.size()), parents_(trace.ranges.size(), kNone<RangeId>) {
  IdVector<ThreadId, size_t> counts(threads_.size());
  for (const Range& range : trace.ranges) ++counts[range.thread];
  for (const ThreadId thread : counts.ids()) threads_[thread].ranges.reserve(counts[thread]);
  for (const RangeId id : trace.ranges.ids()) {
    const Range& range = trace.ranges[id];
    if (range.thread == range.end_thread) threads_[range.thread].ranges.push_back(id);
  }
  parallel_for(threads_.size(),
               [this](size_t thread) { index_thread(threads_[id_at<ThreadId>(thread)]); });
}

void RangeIndex::index_thread(ThreadRanges& thread) {
  sort_with(thread.ranges, [this](RangeId a, RangeId b) { return is_outer(trace_, a, b); });
  // The last range and its parents, with their times.
  std::vector<std::pair<RangeId, Interval>> open;
  for (const RangeId id : thread.ranges) {
    const Interval time = trace_.ranges[id].time;
    for (; !open.empty() && open.back().second.end < time.end; open.pop_back()) {
      if (open.back().second.end > time.start) thread.is_nested = false;
    }
    // A range of no length, where one range ends and the next starts, lies in both.
    if (time.start == time.end && !open.empty() && open.back().second.start == time.start)
      thread.is_nested = false;
    if (!open.empty()) parents_[id] = open.back().first;
    thread.starts.push_back(time.start.count());
    open.emplace_back(id, time);
  }
}

// Ranges between one and its parent end earlier than it does, so they can be skipped.
RangeId RangeIndex::climb(RangeId range, Nanos end) const {
  while (range != kNone<RangeId> && trace_.ranges[range].time.end < end) range = parents_[range];
  return range;
}

size_t RangeIndex::count_started(ThreadId thread, Nanos time) const {
  // Callers go through events nearly in order, so the last answer is a good place to start.
  thread_local std::array<size_t, 64> hints{};
  size_t& started = hints[index_of(thread) % hints.size()];
  return started = partition_point_near(threads_[thread].starts, started,
                                        [time](int64_t start) { return start <= time.count(); });
}

RangeId RangeIndex::innermost(ThreadId thread, Interval time) const {
  const size_t started = count_started(thread, time.start);
  return started == 0 ? kNone<RangeId> : climb(threads_[thread].ranges[started - 1], time.end);
}

std::pair<RangeId, Nanos> RangeIndex::open_at(ThreadId thread, Nanos time) const {
  const PackedInts& starts = threads_[thread].starts;
  const size_t started = count_started(thread, time);
  const Nanos next = started < starts.size() ? Nanos(starts[started]) : Nanos::max();
  const RangeId range = innermost(thread, {time, time + Nanos(1)});
  return {range, range == kNone<RangeId> ? next : std::min(next, trace_.ranges[range].time.end)};
}

RangeId RangeIndex::previous(RangeId range) const {
  const uint32_t position = positions_.get([this] {
    IdVector<RangeId, uint32_t> positions(parents_.size());
    for (const ThreadRanges& thread : threads_) {
      for (uint32_t i = 0; i < thread.ranges.size(); ++i) positions[thread.ranges[i]] = i;
    }
    return positions;
  })[range];
  return position == 0 ? kNone<RangeId>
                       : threads_[trace_.ranges[range].thread].ranges[position - 1];
}

void RangeIndex::append_from(RangeId innermost, Interval time, std::vector<RangeId>& out) const {
  if (innermost == kNone<RangeId>) return;
  const ThreadRanges& thread = threads_[trace_.ranges[innermost].thread];
  const bool parents_suffice = thread.is_nested && time.start != time.end;
  const auto first = static_cast<ptrdiff_t>(out.size());
  for (RangeId range = innermost; range != kNone<RangeId>;) {
    out.push_back(range);
    range = parents_suffice ? parents_[range] : climb(previous(range), time.end);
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
