#pragma once

#include <algorithm>

#include "base/text/units.h"

namespace gpuprof {

struct Interval {
  Nanos start{};
  Nanos end{};

  /// Grows to whatever it is joined with.
  static constexpr Interval nothing() { return {Nanos::max(), Nanos::min()}; }

  Nanos duration() const { return end - start; }
  bool is_nothing() const { return start > end; }
  bool contains(Interval inner) const { return start <= inner.start && inner.end <= end; }
  bool touches(Interval other) const { return start <= other.end && other.start <= end; }

  void include(Interval other) {
    start = std::min(start, other.start);
    end = std::max(end, other.end);
  }

  Interval clipped_to(Interval bounds) const {
    return {std::max(start, bounds.start), std::min(end, bounds.end)};
  }

  bool operator==(const Interval&) const = default;
};

/// The order in which an interval comes before all those that it contains.
inline bool outer_first(Interval a, Interval b) {
  return a.start != b.start ? a.start < b.start : a.end > b.end;
}

}  // namespace gpuprof
