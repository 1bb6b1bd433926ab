#include "analysis/ranks/job_steps.h"

#include <numeric>

namespace gpuprof::analysis::ranks {
namespace {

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

/// Fewer barriers are no loop.
constexpr size_t kFewest = 3;

class EdgeFinder {
 public:
  EdgeFinder(const std::vector<RankSummary>& ranks, const Matches& matches, uint32_t place)
      : rank_(ranks[place]), matches_(matches), place_(place) {}

  JobSteps find() && {
    if (matches_.matched_share == 0) {
      for (size_t step = rank_.warm_up; step < rank_.steps.size(); ++step)
        add_time(rank_.steps[step].start, step);
      add_time(rank_.steps.back().end, rank_.steps.size());
    } else {
      at_last_of(rank_.has_named_steps ? shared_runs() : barriers_of_outermost_loop());
      if (steps_.step_count() == 0) return as_one_step();
    }
    std::vector<size_t>& numbers = steps_.numbers;
    steps_.are_steps =
        rank_.has_steps && 2 * (numbers.back() - numbers.front()) < 3 * steps_.step_count();
    steps_.has_step_numbers = steps_.are_steps || rank_.has_named_steps;
    if (!steps_.has_step_numbers)
      std::iota(numbers.begin(), numbers.end(), std::min<size_t>(numbers.front(), 1));
    return std::move(steps_);
  }

 private:
  const Instance& instance(uint32_t run) const {
    return matches_.instances[matches_.of_runs[place_][run]];
  }
  /// It holds up even the last rank, so all leave it together.
  bool is_barrier(uint32_t run) const { return instance(run).exposed > Nanos(0); }

  std::vector<uint32_t> shared_runs() const {
    return filtered(IdRange<uint32_t>(rank_.runs.size()),
                    [this](uint32_t run) { return instance(run).members > 1; });
  }

  /// What only repeats may be layers or microbatches. The rarest barrier comes once in a real step.
  std::vector<uint32_t> barriers_of_outermost_loop() const {
    std::vector<std::vector<uint32_t>> by_channel(rank_.channels.size());
    for (const uint32_t run : shared_runs()) {
      if (is_barrier(run)) by_channel[rank_.runs[run].channel].push_back(run);
    }
    const auto fitness = [this](const std::vector<uint32_t>& runs) {
      if (runs.size() < kFewest) return std::tuple(false, false, 0U, 0.0);
      const bool is_message =
          is_point_to_point(rank_.channels[rank_.runs[runs.front()].channel].operation);
      const bool spans_run = rank_.runs[runs.back()].time.end - rank_.runs[runs.front()].time.end >
                             rank_.span.duration() / 2;
      return std::tuple(spans_run, !is_message, instance(runs[runs.size() / 2]).members,
                        -static_cast<double>(runs.size()));
    };
    const auto best = std::ranges::max_element(by_channel, {}, fitness);
    const bool is_loop = best != by_channel.end() && std::get<0>(fitness(*best));
    return is_loop && !is_within_one_step(best->back(), by_channel) ? *best
                                                                    : std::vector<uint32_t>();
  }

  /// A group's layers go at that group's pace, until the step's end brings all groups together.
  bool is_within_one_step(uint32_t last,
                          const std::vector<std::vector<uint32_t>>& by_channel) const {
    if (instance(last).members == matches_.of_runs.size()) return false;
    bool is_joined = false;
    for (const std::vector<uint32_t>& runs : by_channel) {
      if (runs.empty() || is_same_group(runs.back(), last)) continue;
      if (runs.size() >= kFewest) return false;
      is_joined = is_joined || runs.back() > last;
    }
    return is_joined;
  }

  /// All sends and receives count as one group's.
  bool is_same_group(uint32_t run, uint32_t other) const {
    const auto group = [this](uint32_t i) {
      const Channel& channel = rank_.channels[rank_.runs[i].channel];
      if (is_point_to_point(channel.operation)) return std::tuple(true, std::string_view(), 0U);
      return std::tuple(false, std::string_view(channel.communicator),
                        channel.communicator.empty() ? rank_.runs[i].stream : 0U);
    };
    return group(run) == group(other);
  }

  void add_time(Nanos time, size_t next_step, uint32_t id = kNone<uint32_t>) {
    const double edge = matches_.clocks[place_](time);
    if (!steps_.edges.empty() && edge <= steps_.edges.back()) return;
    steps_.edges.push_back(edge);
    steps_.instances.push_back(id);
    steps_.numbers.push_back(next_step);
  }
  void add_end_of(uint32_t run, size_t next_step) {
    add_time(rank_.runs[run].time.end, next_step, matches_.of_runs[place_][run]);
  }

  /// Each step ends with the last of `runs` that has the most ranks. The first step counts only
  /// from an early barrier of as many, since before that some ranks may be ahead of others.
  void at_last_of(const std::vector<uint32_t>& runs) {
    auto run = runs.begin();
    for (size_t step = 0; step < rank_.steps.size(); ++step) {
      const Interval time = rank_.steps[step];
      std::optional<uint32_t> opening;
      std::optional<uint32_t> last;
      uint32_t most = 0;
      for (; run != runs.end() &&
             (step + 1 == rank_.steps.size() || rank_.runs[*run].time.start < time.end);
           ++run) {
        const uint32_t members = instance(*run).members;
        if (members < most) continue;
        if (members > std::exchange(most, members)) opening.reset();
        last = *run;
        if (!opening && is_barrier(*run)) opening = last;
      }
      if (!last) continue;
      if (step < rank_.warm_up) steps_ = {};
      if (steps_.edges.empty()) {
        const bool opens =
            step >= rank_.warm_up && opening &&
            rank_.runs[*last].time.end - rank_.runs[*opening].time.end > time.duration() / 2;
        if (opens) add_end_of(*opening, step);
      }
      add_end_of(*last, step + 1);
    }
  }

  JobSteps as_one_step() {
    steps_ = {};
    steps_.is_whole_run = true;
    const std::vector<uint32_t> runs = shared_runs();
    add_time(rank_.span.start, 0);
    if (!runs.empty()) add_end_of(runs.back(), 1);
    return std::move(steps_);
  }

  const RankSummary& rank_;
  const Matches& matches_;
  uint32_t place_;
  JobSteps steps_;
};

}  // namespace

JobSteps find_job_steps(const std::vector<RankSummary>& ranks, const Matches& matches,
                        const std::vector<char>& is_judged) {
  return holds(is_judged, 1) ? EdgeFinder(ranks, matches, choose_reference(ranks, is_judged)).find()
                             : JobSteps();
}

}  // namespace gpuprof::analysis::ranks
