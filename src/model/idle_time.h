#pragma once

#include <vector>

#include "events/interval.h"

namespace gpuprof {

/// The gaps in some GPUs' work.
class IdleTime {
 public:
  /// They are in order.
  explicit IdleTime(std::vector<Interval> gaps) : gaps_(std::move(gaps)) {
    for (const Interval gap : gaps_) before_.push_back(before_.back() + gap.duration());
  }

  const std::vector<Interval>& gaps() const { return gaps_; }
  /// In logarithmic time, since one range may span all the gaps.
  Nanos within(Interval time) const { return until(time.end) - until(time.start); }

 private:
  Nanos until(Nanos time) const {
    const size_t next = std::ranges::upper_bound(gaps_, time, {}, &Interval::end) - gaps_.begin();
    const bool is_in_gap = next < gaps_.size() && gaps_[next].start < time;
    return before_[next] + (is_in_gap ? time - gaps_[next].start : Nanos(0));
  }

  std::vector<Interval> gaps_;
  std::vector<Nanos> before_ = {Nanos(0)};
};

}  // namespace gpuprof
