#include "analysis/core/intervals.h"

#include "base/containers/sorting.h"

namespace gpuprof::analysis {

IntervalSet union_of(std::vector<Interval> intervals) {
  sort_by(intervals, [](Interval time) { return time.start; });
  size_t kept = 0;
  for (const Interval interval : intervals) {
    if (kept > 0 && interval.start <= intervals[kept - 1].end) {
      intervals[kept - 1].include(interval);
    } else {
      intervals[kept++] = interval;
    }
  }
  intervals.resize(kept);
  return intervals;
}

IntervalSet intersection_of(const IntervalSet& a, const IntervalSet& b) {
  IntervalSet both;
  for (auto left = a.begin(), right = b.begin(); left != a.end() && right != b.end();) {
    const Interval shared = left->clipped_to(*right);
    if (shared.start < shared.end) both.push_back(shared);
    ++(left->end < right->end ? left : right);
  }
  return both;
}

IntervalSet difference_of(const IntervalSet& a, const IntervalSet& b) {
  IntervalSet gaps;
  Nanos from = Nanos::min();
  for (const Interval covered : b) {
    if (covered.start == covered.end) continue;
    gaps.push_back({from, covered.start});
    from = covered.end;
  }
  gaps.push_back({from, Nanos::max()});
  return intersection_of(a, gaps);
}

Nanos overlap(const IntervalSet& set, Interval time) {
  Nanos total{};
  for (auto next = std::ranges::upper_bound(set, time.start, {}, &Interval::end);
       next != set.end() && next->start < time.end; ++next)
    total += next->clipped_to(time).duration();
  return total;
}

bool meets(const IntervalSet& set, Interval time) {
  const auto next = std::ranges::upper_bound(set, time.start, {}, &Interval::end);
  return next != set.end() && (next->start < time.end || next->start == time.start);
}

Nanos total_length(const IntervalSet& set) {
  return total_time(set, [](Interval time) { return time.duration(); });
}

}  // namespace gpuprof::analysis
