#include "output/viewer/heat_map.h"

#include "base/json/json.h"
#include "output/verdicts/job_report.h"

namespace gpuprof::output {
namespace {

using analysis::ranks::Job;

/// Past these, a cell stands for several ranks or steps, and shows the slowest.
constexpr size_t kMostHeatRanks = 1024;
constexpr size_t kMostHeatSteps = 200;

/// In thousandths of the step's median.
Json heat_cell(const Job& job, size_t first_rank, size_t ranks, size_t first_step, size_t steps) {
  const analysis::ranks::Pace& pace = job.pace;
  double most = -1;
  for (size_t rank = first_rank; rank < std::min(first_rank + ranks, job.ranks.size()); ++rank) {
    for (size_t step = first_step; step < std::min(first_step + steps, pace.step_count()); ++step) {
      if (pace.medians[step] > 0)
        most = std::fmax(most, pace.times[rank][step] / pace.medians[step]);
    }
  }
  return most < 0 ? Json() : Json(std::llround(1000 * most));
}

}  // namespace

std::vector<uint32_t> ranks_for_page(const Job& job) {
  constexpr size_t kMostOfSmallJob = 8;
  constexpr size_t kMostOfLargeJob = 4;
  // An event takes about eight bytes of the page.
  constexpr uint64_t kMostEvents = 2'000'000;
  const bool is_small = job.ranks.size() <= kMostOfSmallJob;
  std::vector<uint32_t> wanted = {job.typical};
  for (const auto& found : job.stragglers) wanted.push_back(found.worst);
  append(wanted, slow_ranks(job));
  for (const auto& found : job.stragglers) append(wanted, found.ranks);
  if (is_small) append(wanted, ids_by(job.ranks.size(), std::identity()));
  std::vector<uint32_t> chosen;
  uint64_t events = 0;
  for (const uint32_t rank : wanted) {
    if (holds(chosen, rank)) continue;
    events += job.ranks[rank].events;
    if (chosen.size() >= 2 &&
        (events > kMostEvents || (!is_small && chosen.size() == kMostOfLargeJob)))
      break;
    chosen.push_back(rank);
  }
  return chosen;
}

std::optional<Nanos> shift_into(const Trace& trace, const analysis::ranks::RankSummary& rank) {
  const Recording* recording = find_by(trace.recordings, &Recording::path, rank.path);
  return recording != nullptr ? std::optional(recording->shift - rank.shift) : std::nullopt;
}

Json heat_map_json(const Job& job, const Trace& trace) {
  const analysis::ranks::Pace& pace = job.pace;
  if (pace.step_count() == 0 || (pace.is_own_time && !job.obstacle.empty())) return {};
  const size_t ranks_in_cell = (job.ranks.size() + kMostHeatRanks - 1) / kMostHeatRanks;
  const size_t steps_in_cell = (pace.step_count() + kMostHeatSteps - 1) / kMostHeatSteps;
  const analysis::ranks::RankSummary& typical = job.ranks[job.typical];
  const Nanos shift = shift_into(trace, typical).value_or(Nanos(0));
  Json steps = Json::array();
  for (size_t step = 0; step < pace.step_count(); step += steps_in_cell) {
    const size_t last = std::min(step + steps_in_cell, pace.step_count()) - 1;
    steps.push_back({{"first", pace.numbers[step]},
                     {"last", pace.numbers[last + 1] - 1},
                     {"median", pace.medians[step]},
                     {"start", pace.step_of(job.matches.clocks[job.typical], step).start + shift},
                     {"end", pace.step_of(job.matches.clocks[job.typical], last).end + shift}});
  }
  Json ranks = Json::array();
  for (size_t rank = 0; rank < job.ranks.size(); rank += ranks_in_cell) {
    const size_t last = std::min(rank + ranks_in_cell, job.ranks.size()) - 1;
    Json cells = Json::array();
    for (size_t step = 0; step < pace.step_count(); step += steps_in_cell)
      cells.push_back(heat_cell(job, rank, ranks_in_cell, step, steps_in_cell));
    ranks.push_back({{"first", job.ranks[rank].rank},
                     {"last", job.ranks[last].rank},
                     {"host", job.ranks[rank].host},
                     {"cells", cells}});
  }
  const auto shown = filtered(IdRange<uint32_t>(job.ranks.size()), [&](uint32_t i) {
    return shift_into(trace, job.ranks[i]).has_value();
  });
  std::vector<uint32_t> slow = slow_ranks(job);
  for (const auto& found : job.stragglers) slow.insert(slow.begin(), found.worst);
  return {{"noun", job.noun()},
          {"unit", pace.has_step_numbers ? "step" : "part"},
          {"measure", pace.is_own_time ? "Time apart from waiting" : "Busy time"},
          {"rankCount", job.ranks.size()},
          {"threshold", pace.threshold},
          {"steps", steps},
          {"ranks", ranks},
          {"slowest", json_array(slow, [&](uint32_t i) { return i / ranks_in_cell; })},
          {"timelines", shown.size() < job.ranks.size() ? job.name_of(shown) : ""},
          {"overview", job_overview(job)}};
}

}  // namespace gpuprof::output
