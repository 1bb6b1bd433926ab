#include "analysis/ranks/hidden_waits.h"

namespace gpuprof::analysis::ranks {

HiddenWaits::HiddenWaits(const std::vector<RankSummary>& ranks, const std::vector<Clock>& clocks)
    : ranks_(ranks), clocks_(clocks) {
  for (uint32_t rank = 0; rank < ranks.size(); ++rank) {
    const Clock& clock = clocks[rank];
    const std::vector<Interval>& gaps = ranks[rank].gaps;
    for (const CollectiveRun& run : ranks[rank].runs) {
      // What follows a gap closely is not the end of some work either.
      const auto later = std::ranges::upper_bound(gaps, run.time.start, {}, &Interval::end);
      const Interval gap = later == gaps.begin() ? Interval() : *std::prev(later);
      const bool follows = run.time.start - gap.end < gap.duration() / 10;
      arrivals_.push_back(
          {clock(run.time.start), follows ? clock(gap.end) - clock(gap.start) : 0, rank});
    }
  }
  sort_by(arrivals_, [](const Arrival& arrival) { return arrival.time; });
}

IntervalSet HiddenWaits::of(uint32_t rank, double longest) const {
  return filtered(ranks_[rank].gaps, [&, &clock = clocks_[rank]](Interval gap) {
    const double end = clock(gap.end);
    const double length = end - clock(gap.start);
    auto next = std::ranges::lower_bound(arrivals_, end - length / 50, {}, &Arrival::time);
    for (; length < longest && next != arrivals_.end() && next->time < end + length / 200; ++next) {
      if (next->rank != rank && next->idled < length / 2) return true;
    }
    return false;
  });
}

}  // namespace gpuprof::analysis::ranks
