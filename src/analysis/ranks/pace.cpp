#include "analysis/ranks/pace.h"

#include "analysis/core/statistics.h"

namespace gpuprof::analysis::ranks {
namespace {

double as_real(Nanos time) { return static_cast<double>(time.count()); }

/// Waits before a rank's first recorded collective would pass for its own time.
bool covers(const RankSummary& rank, Interval step, const Pace& pace) {
  const Nanos slack = step.duration() / (pace.is_own_time ? 50 : 4);
  const Nanos first = pace.is_own_time ? rank.runs.front().time.start : rank.span.start;
  return first <= step.start + slack && rank.span.end >= step.end - slack;
}

/// A recording that starts late lacks work, which would make the others look slow. A rank that only
/// starts late has as many events as they, and is timed from its own start.
void time_whole_run(Pace& pace, const std::vector<RankSummary>& ranks, const Matches& matches,
                    const std::vector<char>& is_judged,
                    const std::vector<IntervalSet>& hidden_waits) {
  const auto judged =
      filtered(IdRange<uint32_t>(ranks.size()), [&](uint32_t i) { return is_judged[i] != 0; });
  const auto start_of = [&](uint32_t i) { return matches.clocks[i](ranks[i].span.start); };
  const auto events_of = [&](uint32_t i) { return static_cast<double>(ranks[i].events); };
  const double start = median_of(mapped(judged, start_of));
  const double events = median_of(mapped(judged, events_of));
  const double end = pace.edges.back();
  const double slack = (end - start) / 50;
  double earliest = end - 1;
  for (const uint32_t i : judged) {
    const Clock& clock = matches.clocks[i];
    const bool starts_alike =
        std::abs(start_of(i) - start) <= slack || std::abs(events_of(i) - events) <= events / 50;
    if (!starts_alike || start_of(i) >= end || clock(ranks[i].span.end) < end - slack) continue;
    pace.times[i][0] =
        OwnClock(ranks[i], hidden_waits[i]).within({ranks[i].span.start, clock.to_rank(end)});
    earliest = std::min(earliest, start_of(i));
  }
  pace.edges.front() = earliest;
}

void rate_ranks(Pace& pace, bool has_stages) {
  // Below this, GPUs of one model differ by their making.
  constexpr double kLeastExcess = 0.015;
  // Without a second step, nothing says how steady a rank is.
  constexpr double kExcessInOneStep = 0.05;
  std::vector<double> deviations;
  std::vector<double> counts;
  for (const std::vector<double>& times : pace.times) {
    double own = 0;
    double typical = 0;
    std::vector<double> ratios;
    for (size_t step = 0; step < times.size(); ++step) {
      if (!(times[step] >= 0 && pace.medians[step] > 0)) continue;
      own += times[step];
      typical += pace.medians[step];
      ratios.push_back(times[step] / pace.medians[step]);
    }
    const auto count = static_cast<double>(ratios.size());
    double squares = 0;
    for (const double ratio : ratios) squares += std::pow(ratio - own / typical, 2);
    const double deviation = count > 1 ? std::sqrt(squares / (count - 1)) : 0;
    pace.ratios.push_back(ratios.empty() ? NAN : own / typical);
    pace.errors.push_back(deviation / std::sqrt(std::max(count, 1.0)));
    if (count > 1) deviations.push_back(deviation), counts.push_back(count);
  }
  const auto known = filtered(pace.ratios, [](double ratio) { return ratio > 0; });
  const double middle = known.empty() ? 1 : median_of(known);
  for (double& ratio : pace.ratios) ratio /= middle;
  for (const double median : pace.medians)
    pace.typical += median * middle / static_cast<double>(pace.step_count());

  // So many standard errors are passed by chance once in 100,000 ranks.
  constexpr double kSure = 4.5;
  // How ranks differ in any job, from the faster half, which the slow ones do not touch.
  constexpr double kQuartileOfNormal = 0.6745;
  const double spread =
      known.size() < 8 ? 0 : (1 - median_of(known, 0.25) / middle) / kQuartileOfNormal;
  if (counts.empty()) {
    pace.threshold = std::max(kExcessInOneStep, has_stages ? 0 : kSure * spread);
    return;
  }
  // The median of deviations from few steps is too low, by a third for two.
  const double steps = median_of(counts);
  const double noise =
      median_of(deviations) * (1 + 0.5 / (steps - 1)) / std::sqrt(median_of(counts, 0));
  pace.threshold = std::max({kLeastExcess, kSure * noise, std::min(3 * spread, kExcessInOneStep)});
}

IntervalSet with_stalls_of(const RankSummary& rank, std::vector<Interval> waits) {
  for (const CollectiveRun& run : rank.runs) {
    if (run.stall > Nanos(0)) waits.push_back({run.time.end - run.stall, run.time.end});
  }
  return union_of(std::move(waits));
}

}  // namespace

OwnClock::OwnClock(const RankSummary& rank, const IntervalSet& more_waits)
    : waits_(with_stalls_of(rank, more_waits)) {}

double OwnClock::at(Nanos time) const { return as_real(time - waits_.before(time)); }

Work work_within(const RankSummary& rank, Interval time) {
  Work work;
  auto step =
      std::ranges::upper_bound(rank.work, time.start, {}, [](auto& each) { return each.time.end; });
  for (; step != rank.work.end() && step->time.start < time.end; ++step) {
    if (step->time.duration() == Nanos(0)) continue;
    work.add({as_real(step->busy), as_real(step->input), as_real(step->collection),
              static_cast<double>(step->blocks)},
             as_real(step->time.clipped_to(time).duration()) / as_real(step->time.duration()));
  }
  return work;
}

Pace measure_pace(const std::vector<RankSummary>& ranks, const Matches& matches,
                  const std::vector<char>& is_judged,
                  const std::vector<IntervalSet>& hidden_waits) {
  Pace pace;
  static_cast<JobSteps&>(pace) = find_job_steps(ranks, matches, is_judged);
  pace.is_own_time = matches.matched_share > 0;
  const size_t steps = pace.step_count();
  pace.times.assign(ranks.size(), std::vector<double>(steps, NAN));
  if (pace.is_whole_run && steps > 0) time_whole_run(pace, ranks, matches, is_judged, hidden_waits);
  for (size_t i = 0; i < ranks.size(); ++i) {
    if (is_judged[i] == 0 || pace.is_whole_run) continue;
    const OwnClock own(ranks[i], hidden_waits[i]);
    for (size_t step = 0; step < steps; ++step) {
      const Interval time = pace.step_of(matches.clocks[i], step);
      if (covers(ranks[i], time, pace))
        pace.times[i][step] =
            pace.is_own_time ? own.within(time) : work_within(ranks[i], time).busy;
    }
  }
  for (size_t step = 0; step < steps; ++step) {
    std::vector<int64_t> times;
    std::vector<double> gaps;
    for (size_t i = 0; i < ranks.size(); ++i) {
      if (!(pace.times[i][step] >= 0)) continue;
      times.push_back(std::llround(pace.times[i][step]));
      gaps.push_back(as_real(overlap(ranks[i].gaps, pace.step_of(matches.clocks[i], step))));
    }
    pace.medians.push_back(times.empty() ? 0 : quantile(times, 0.5));
    pace.median_gaps.push_back(median_of(std::move(gaps)));
  }
  rate_ranks(pace, !matches.stages.empty());
  return pace;
}

}  // namespace gpuprof::analysis::ranks
