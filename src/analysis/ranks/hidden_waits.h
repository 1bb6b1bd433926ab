#pragma once

#include "analysis/ranks/pace.h"

namespace gpuprof::analysis::ranks {

/// A barrier on the host shows as an idle GPU, which would pass for the rank's own slowness. A long
/// gap is likely to be such a wait if it ends just as a working rank reaches a collective.
class HiddenWaits {
 public:
  HiddenWaits(const std::vector<RankSummary>& ranks, const std::vector<Clock>& clocks);

  /// Those of the rank's gaps, up to a length of `longest` nanoseconds.
  IntervalSet of(uint32_t rank, double longest) const;

 private:
  struct Arrival {
    double time;
    uint32_t rank;
  };

  const std::vector<RankSummary>& ranks_;
  const std::vector<Clock>& clocks_;
  /// Those that end some work, in order.
  std::vector<Arrival> arrivals_;
};

/// For each rank, the gaps that end as the step's busiest rank reaches a collective, and that are
/// no longer than that rank's extra work.
std::vector<IntervalSet> waits_for_busiest(const std::vector<RankSummary>& ranks,
                                           const std::vector<Clock>& clocks, const Pace& pace);

}  // namespace gpuprof::analysis::ranks
