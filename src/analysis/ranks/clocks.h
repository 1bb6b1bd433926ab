#pragma once

#include "analysis/ranks/groups.h"

namespace gpuprof::analysis::ranks {

/// Turns the times of a rank's file into the job's.
struct Clock {
  /// In nanoseconds, as the wall clocks have it, and as the collectives do.
  double wall_offset = 0;
  double offset = 0;
  double drift = 0;

  double operator()(Nanos time) const {
    return offset + static_cast<double>(time.count()) * (1 + drift);
  }
  Nanos to_rank(double time) const {
    return Nanos(std::llround(std::clamp((time - offset) / (1 + drift), -4e18, 4e18)));
  }
};

/// A collective ends on all its ranks at nearly the same moment, so the clocks are fitted to those
/// ends. Ranks that share none keep their wall clocks. The first rank's clock is not corrected.
std::vector<Clock> align_clocks(const std::vector<RankSummary>& ranks,
                                const std::vector<Group>& groups);

/// Where no communicator is named, a rank is tried with so many of the first and of the nearest.
inline constexpr size_t kPeersTried = 8;

/// Or another quantile. Of two values that share the place, the lower.
inline double median_of(std::vector<double> values, double fraction = 0.5) {
  if (values.empty()) return 0;
  const auto at =
      values.begin() + static_cast<ptrdiff_t>(fraction * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), at, values.end());
  return *at;
}

}  // namespace gpuprof::analysis::ranks
