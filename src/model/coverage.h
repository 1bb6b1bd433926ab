#pragma once

#include <vector>

#include "events/interval.h"

namespace gpuprof {

/// Intervals with running totals. It answers in logarithmic time, since one range may span them
/// all.
class Coverage {
 public:
  /// They are in order, and do not overlap.
  explicit Coverage(std::vector<Interval> intervals) : intervals_(std::move(intervals)) {
    for (const Interval time : intervals_) totals_.push_back(totals_.back() + time.duration());
  }

  const std::vector<Interval>& intervals() const { return intervals_; }
  Nanos within(Interval time) const { return before(time.end) - before(time.start); }

  Nanos before(Nanos time) const {
    const size_t next =
        std::ranges::upper_bound(intervals_, time, {}, &Interval::end) - intervals_.begin();
    const bool is_inside = next < intervals_.size() && intervals_[next].start < time;
    return totals_[next] + (is_inside ? time - intervals_[next].start : Nanos(0));
  }

 private:
  std::vector<Interval> intervals_;
  /// For each interval, and for the end, the length of the earlier ones.
  std::vector<Nanos> totals_ = {Nanos(0)};
};

}  // namespace gpuprof
