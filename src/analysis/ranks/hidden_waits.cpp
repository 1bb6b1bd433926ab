#include "analysis/ranks/hidden_waits.h"

namespace gpuprof::analysis::ranks {
namespace {

/// When the rank reaches collectives after some work, and not after a gap of its own. In order.
std::vector<double> arrivals_from_work(const RankSummary& rank, const Clock& clock) {
  std::vector<double> times;
  for (const CollectiveRun& run : rank.runs) {
    const auto later = std::ranges::upper_bound(rank.gaps, run.time.start, {}, &Interval::end);
    const Interval gap = later == rank.gaps.begin() ? Interval() : *std::prev(later);
    if (later == rank.gaps.begin() || run.time.start - gap.end >= gap.duration() / 10)
      times.push_back(clock(run.time.start));
  }
  std::ranges::sort(times);
  return times;
}

/// The first and last time at which an arrival could have ended the gap.
std::pair<double, double> around_end(Interval gap, const Clock& clock) {
  const double end = clock(gap.end);
  const double length = end - clock(gap.start);
  return {end - length / 50, end + length / 200};
}

}  // namespace

HiddenWaits::HiddenWaits(const std::vector<RankSummary>& ranks, const std::vector<Clock>& clocks)
    : ranks_(ranks), clocks_(clocks) {
  for (uint32_t rank = 0; rank < ranks.size(); ++rank) {
    for (const double time : arrivals_from_work(ranks[rank], clocks[rank]))
      arrivals_.push_back({time, rank});
  }
  sort_by(arrivals_, [](const Arrival& arrival) { return arrival.time; });
}

IntervalSet HiddenWaits::of(uint32_t rank, double longest) const {
  return filtered(ranks_[rank].gaps, [&](Interval gap) {
    if (static_cast<double>(gap.duration().count()) >= longest) return false;
    const auto [first, last] = around_end(gap, clocks_[rank]);
    auto next = std::ranges::lower_bound(arrivals_, first, {}, &Arrival::time);
    for (; next != arrivals_.end() && next->time < last; ++next) {
      if (next->rank != rank) return true;
    }
    return false;
  });
}

std::vector<IntervalSet> waits_for_busiest(const std::vector<RankSummary>& ranks,
                                           const std::vector<Clock>& clocks, const Pace& pace) {
  std::vector<IntervalSet> waits(ranks.size());
  std::map<uint32_t, std::vector<double>> arrivals;
  for (size_t step = 0; step < pace.step_count(); ++step) {
    const auto busy = mapped(IdRange<uint32_t>(ranks.size()), [&](uint32_t i) {
      return pace.times[i][step] >= 0 ? work_within(ranks[i], pace.step_of(clocks[i], step)).busy
                                      : -1;
    });
    const auto busiest = static_cast<uint32_t>(std::ranges::max_element(busy) - busy.begin());
    const auto [entry, is_new] = arrivals.try_emplace(busiest);
    if (is_new) entry->second = arrivals_from_work(ranks[busiest], clocks[busiest]);
    const std::vector<double>& times = entry->second;
    for (uint32_t rank = 0; rank < ranks.size(); ++rank) {
      if (busy[rank] < 0) continue;
      const Interval time = pace.step_of(clocks[rank], step);
      const IntervalSet& gaps = ranks[rank].gaps;
      for (auto gap = std::ranges::upper_bound(gaps, time.start, {}, &Interval::end);
           gap != gaps.end() && gap->end <= time.end; ++gap) {
        const auto [first, last] = around_end(*gap, clocks[rank]);
        const auto next = std::ranges::lower_bound(times, first);
        if (next != times.end() && *next < last &&
            static_cast<double>(gap->duration().count()) < 1.1 * (busy[busiest] - busy[rank]))
          waits[rank].push_back(*gap);
      }
    }
  }
  return waits;
}

}  // namespace gpuprof::analysis::ranks
