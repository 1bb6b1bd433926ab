#include "analysis/ranks/pace.h"

#include "analysis/core/statistics.h"

namespace gpuprof::analysis::ranks {
namespace {

double as_real(Nanos time) { return static_cast<double>(time.count()); }

/// One with the most common number of steps, since others may be cut off or count something else.
uint32_t choose_reference(const std::vector<RankSummary>& ranks,
                          const std::vector<char>& is_judged) {
  const auto shape = [&](uint32_t i) {
    return std::tuple(ranks[i].has_named_steps, ranks[i].has_steps, ranks[i].steps.size());
  };
  const auto judged =
      filtered(IdRange<uint32_t>(ranks.size()), [&](uint32_t i) { return is_judged[i] != 0; });
  std::map<decltype(shape(0)), size_t> counts;
  for (const uint32_t i : judged) ++counts[shape(i)];
  return std::ranges::max(judged, {}, [&](uint32_t i) {
    return std::tuple(counts[shape(i)], shape(i), ranks[i].runs.size());
  });
}

/// Each step ends with its last collective of the most ranks, which they all leave together. The
/// first counts only from another such, since before that some ranks may be ahead of others.
std::vector<Nanos> edges_at_collectives(const RankSummary& rank,
                                        const std::vector<uint32_t>& instances,
                                        const Matches& matches, size_t& first_step) {
  std::vector<Nanos> edges;
  size_t run = 0;
  for (size_t step = 0; step < rank.steps.size(); ++step) {
    const Interval time = rank.steps[step];
    std::optional<Nanos> opening;
    std::optional<Nanos> edge;
    uint32_t most = 2;
    for (; run < rank.runs.size() &&
           (step + 1 == rank.steps.size() || rank.runs[run].time.start < time.end);
         ++run) {
      const Instance& instance = matches.instances[instances[run]];
      if (instance.members < most) continue;
      if (instance.members > std::exchange(most, instance.members)) opening.reset();
      edge = rank.runs[run].time.end;
      if (!opening && instance.exposed > Nanos(0)) opening = edge;
    }
    if (!edge) continue;
    if (edges.empty() && opening && *edge - *opening > time.duration() / 2)
      edges = {*opening}, first_step = step;
    if (step < rank.warm_up) edges.clear();
    if (edges.empty() || *edge > edges.back()) edges.push_back(*edge);
    if (edges.size() == 1) first_step = step + 1;
  }
  return edges;
}

void find_edges(const RankSummary& rank, uint32_t place, const Matches& matches, Pace& pace) {
  std::vector<Nanos> edges;
  if (pace.is_own_time) {
    edges = edges_at_collectives(rank, matches.of_runs[place], matches, pace.first_step);
  } else {
    pace.first_step = rank.warm_up;
    for (const Interval step : std::span(rank.steps).subspan(rank.warm_up))
      edges.push_back(step.start);
    edges.push_back(rank.steps.back().end);
  }
  if (edges.size() > 1) pace.edges = mapped(edges, matches.clocks[place]);
  pace.are_steps = rank.has_steps;
  pace.are_named = rank.has_named_steps;
}

/// Waits before a rank's first recorded collective would pass for its own time.
bool covers(const RankSummary& rank, Interval step, bool is_own_time) {
  const Nanos slack = step.duration() / (is_own_time ? 50 : 4);
  const Nanos first = is_own_time ? rank.runs.front().time.start : rank.span.start;
  return first <= step.start + slack && rank.span.end >= step.end - slack;
}

void rate_ranks(Pace& pace) {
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
  const double noise = counts.empty()
                           ? kExcessInOneStep / kSure
                           : 1.2 * median_of(deviations) / std::sqrt(median_of(counts, 0));
  // How ranks differ in any job, from the faster half, which the slow ones do not touch.
  constexpr double kQuartileOfNormal = 0.6745;
  const double spread =
      known.size() < 8 ? 0 : (1 - median_of(known, 0.25) / middle) / kQuartileOfNormal;
  pace.threshold = std::max({kLeastExcess, kSure * noise, std::min(3 * spread, kExcessInOneStep)});
}

}  // namespace

OwnClock::OwnClock(const RankSummary& rank, const IntervalSet& more_waits) : waits_(more_waits) {
  for (const CollectiveRun& run : rank.runs) {
    if (run.stall > Nanos(0)) waits_.push_back({run.time.end - run.stall, run.time.end});
  }
  waits_ = union_of(std::move(waits_));
  waited_before_.emplace_back();
  for (const Interval wait : waits_)
    waited_before_.push_back(waited_before_.back() + wait.duration());
}

double OwnClock::at(Nanos time) const {
  const size_t next = std::ranges::upper_bound(waits_, time, {}, &Interval::end) - waits_.begin();
  const Nanos stopped_at = next < waits_.size() ? std::min(time, waits_[next].start) : time;
  return as_real(stopped_at) - as_real(waited_before_[next]);
}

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
  pace.is_own_time = matches.matched_share > 0;
  if (holds(is_judged, 1)) {
    const uint32_t reference = choose_reference(ranks, is_judged);
    find_edges(ranks[reference], reference, matches, pace);
  }
  const size_t steps = std::max<size_t>(pace.edges.size(), 1) - 1;
  pace.times.assign(ranks.size(), std::vector<double>(steps, NAN));
  for (size_t i = 0; i < ranks.size(); ++i) {
    if (is_judged[i] == 0) continue;
    const OwnClock own(ranks[i], hidden_waits.empty() ? IntervalSet() : hidden_waits[i]);
    for (size_t step = 0; step < steps; ++step) {
      const Interval time = pace.step_of(matches.clocks[i], step);
      if (covers(ranks[i], time, pace.is_own_time))
        pace.times[i][step] =
            pace.is_own_time ? own.within(time) : work_within(ranks[i], time).busy;
    }
  }
  for (size_t step = 0; step < steps; ++step) {
    std::vector<int64_t> times;
    for (const std::vector<double>& own : pace.times) {
      if (own[step] >= 0) times.push_back(std::llround(own[step]));
    }
    pace.medians.push_back(times.empty() ? 0 : quantile(times, 0.5));
  }
  rate_ranks(pace);
  return pace;
}

}  // namespace gpuprof::analysis::ranks
