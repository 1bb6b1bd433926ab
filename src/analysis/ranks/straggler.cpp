// Finds the ranks that hold a job back, what they do differently, and what that costs.

#include <set>

#include "analysis/ranks/job.h"
#include "analysis/ranks/job_replay.h"

namespace gpuprof::analysis::ranks {
namespace {

/// Parts of the job's time that are worth a finding. Ranks that take turns at being late are in
/// every job, so it takes more of that.
constexpr double kLeastSaving = 0.005;
constexpr double kLeastChangingSaving = 0.05;

/// A rank in one step.
struct Cell {
  uint32_t rank;
  size_t step;
};

class StragglerFinder {
 public:
  explicit StragglerFinder(Job& job) : job_(job) {}

  void find() {
    choose_ranks_to_judge();
    measure();
    if (!job_.obstacle.empty()) return;
    if (pace_.step_count() == 0) return void(job_.obstacle = "they share too few collectives");
    Straggler found;
    found.idle = find_hidden_waits();
    if (!found.idle.empty()) measure();
    as_it_is_ = replay([](uint32_t /*rank*/, size_t /*step*/) { return 1.0; });
    const double end = std::ranges::max(job_.matches.instances, {}, &Instance::mean_end).mean_end;
    job_.measured = Nanos(std::llround(end - pace_.edges.front()));
    job_.replayed = Nanos(std::llround(as_it_is_ - pace_.edges.front()));
    if (!find_lasting(found) && !find_changing(found = {})) return;
    job_.straggler = std::move(found);
  }

 private:
  auto places_where(auto test) const { return filtered(IdRange<uint32_t>(ranks_.size()), test); }

  void choose_ranks_to_judge() {
    const Matches& matches = job_.matches;
    const auto damaged = places_where([&](uint32_t i) { return ranks_[i].is_damaged; });
    // A loss that most ranks have is no reason to doubt some of them.
    const bool skips_damaged = 2 * damaged.size() < ranks_.size();
    for (size_t i = 0; i < ranks_.size(); ++i) {
      const auto is_shared = [&](uint32_t id) { return matches.instances[id].members > 1; };
      const bool has_peers =
          matches.matched_share == 0 || std::ranges::any_of(matches.of_runs[i], is_shared);
      is_judged_.push_back(
          static_cast<char>(has_peers && !(skips_damaged && ranks_[i].is_damaged)));
    }
    if (std::ranges::any_of(ranks_, &RankSummary::is_partial)) {
      job_.obstacle = "the selection leaves out work between the collectives";
    } else if (std::ranges::all_of(ranks_, [](auto& rank) { return rank.runs.empty(); })) {
      job_.obstacle = "they have no communication kernels";
    } else if (matches.matched_share < 0.75) {
      job_.obstacle = "too many of their collectives have no match on another";
    } else if (const auto left_out = places_where([&](uint32_t i) { return is_judged_[i] == 0; });
               !left_out.empty()) {
      job_.notes.push_back(
          {Severity::kWarning, "uncompared-rank",
           fmt::format(
               "the search for a straggler leaves out {}, for lost events or no shared collective",
               job_.name_of(left_out)),
           left_out.size()});
    }
  }

  void measure() {
    job_.pace = measure_pace(ranks_, job_.matches, is_judged_, hidden_waits_);
    typical_ranks_ = {};
    const auto distance = [this](uint32_t i) {
      return std::pair(ranks_[i].is_damaged,
                       pace_.ratios[i] > 0 ? std::abs(pace_.ratios[i] - 1) : HUGE_VAL);
    };
    if (!ranks_.empty()) job_.typical = ids_by(ranks_.size(), distance).front();
  }

  double excess(uint32_t rank) const { return pace_.ratios[rank] - 1; }

  std::vector<Cell> cells_of(const std::vector<uint32_t>& ranks) const {
    std::vector<Cell> cells;
    for (const uint32_t rank : ranks) {
      for (size_t step = 0; step < pace_.step_count(); ++step) {
        if (pace_.times[rank][step] >= 0) cells.push_back({rank, step});
      }
    }
    return cells;
  }

  /// Slow in all, and in most steps.
  bool is_slow(uint32_t rank) const {
    if (!(excess(rank) > std::max(pace_.threshold, 3 * pace_.errors[rank]))) return false;
    const auto ratios = mapped(cells_of({rank}), [this](Cell cell) {
      return pace_.times[cell.rank][cell.step] / std::max(pace_.medians[cell.step], 1.0);
    });
    return median_of(ratios) > 1 + pace_.threshold / 4;
  }

  Work work_in(Cell cell) const {
    return work_within(ranks_[cell.rank], pace_.step_of(job_.matches.clocks[cell.rank], cell.step));
  }

  /// The mean of the cells, and the mean of the same steps on the ranks of about median pace.
  std::pair<Work, Work> compare_work(const std::vector<Cell>& cells) const {
    std::pair<Work, Work> work;
    for (const Cell cell : cells) {
      const double weight = 1 / static_cast<double>(cells.size());
      work.first.add(work_in(cell), weight);
      work.second.add(work_in({typical_in(cell.step), cell.step}), weight);
    }
    return work;
  }

  uint32_t typical_in(size_t step) const {
    return typical_ranks_.get(step, [&] {
      auto known = places_where([&](uint32_t i) { return pace_.times[i][step] >= 0; });
      sort_by(known, [&](uint32_t i) { return pace_.times[i][step]; });
      return known[(known.size() - 1) / 2];
    });
  }

  /// A barrier on the host shows as an idle GPU, which would pass for the rank's own slowness. So
  /// where some rank's kernels are slow, a gap that ends as a working rank reaches a collective
  /// counts as waiting. Gives the ranks whose excess is mostly such gaps.
  std::vector<uint32_t> find_hidden_waits() {
    double most_by_kernels = 0;
    std::vector<uint32_t> idlers;
    for (const uint32_t rank : places_where([this](uint32_t i) { return is_slow(i); })) {
      const auto [own, typical] = compare_work(cells_of({rank}));
      const double by_kernels = own.busy - typical.busy;
      const double lost = excess(rank) * pace_.typical;
      if (by_kernels > lost / 2) most_by_kernels = std::max(most_by_kernels, lost);
      const double known = own.input - typical.input + own.collection - typical.collection;
      if (by_kernels <= lost / 2 && known < lost / 2) idlers.push_back(rank);
    }
    if (most_by_kernels == 0 || idlers.empty()) return {};
    const std::vector<Arrival> arrivals = list_arrivals();
    std::erase_if(idlers, [&](uint32_t rank) {
      const Clock& clock = job_.matches.clocks[rank];
      const IntervalSet waits = filtered(ranks_[rank].gaps, [&](Interval gap) {
        const double length = clock(gap.end) - clock(gap.start);
        auto next =
            std::ranges::lower_bound(arrivals, clock(gap.end) - length / 50, {}, &Arrival::time);
        for (; next != arrivals.end() && next->time < clock(gap.end) + length / 200; ++next) {
          if (next->rank != rank && next->idled < length / 2) return length < 1.1 * most_by_kernels;
        }
        return false;
      });
      const std::vector<Cell> cells = cells_of({rank});
      const Nanos waited = total_time(
          cells, [&](Cell cell) { return overlap(waits, pace_.step_of(clock, cell.step)); });
      const bool explains = static_cast<double>(waited.count()) >
                            excess(rank) * pace_.typical * static_cast<double>(cells.size()) / 2;
      if (explains) hidden_waits_[rank] = waits;
      return !explains;
    });
    return idlers;
  }

  struct Arrival {
    double time;
    /// Just before.
    double idled;
    uint32_t rank;
  };

  std::vector<Arrival> list_arrivals() const {
    std::vector<Arrival> arrivals;
    for (uint32_t rank = 0; rank < ranks_.size(); ++rank) {
      const Clock& clock = job_.matches.clocks[rank];
      const std::vector<Interval>& gaps = ranks_[rank].gaps;
      for (const CollectiveRun& run : ranks_[rank].runs) {
        // What follows a gap closely is not the end of some work either.
        const auto later = std::ranges::upper_bound(gaps, run.time.start, {}, &Interval::end);
        const Interval gap = later == gaps.begin() ? Interval() : *std::prev(later);
        const bool follows = run.time.start - gap.end < gap.duration() / 10;
        arrivals.push_back(
            {clock(run.time.start), follows ? clock(gap.end) - clock(gap.start) : 0, rank});
      }
    }
    sort_by(arrivals, [](const Arrival& arrival) { return arrival.time; });
    return arrivals;
  }

  double replay(const PaceEdit& edit) const {
    return replay_job(ranks_, job_.matches, pace_, hidden_waits_, edit);
  }

  /// Of the time for which the ranks were recorded, since only that was replayed at another pace.
  void price(Straggler& found, const PaceEdit& edit) const {
    double seen = 1;
    for (const uint32_t rank : found.ranks) {
      const Clock& clock = job_.matches.clocks[rank];
      const std::vector<CollectiveRun>& runs = ranks_[rank].runs;
      seen = std::max(seen, clock(runs.back().time.end) -
                                std::max(pace_.edges.front(), clock(runs.front().time.start)));
    }
    const double saved = (as_it_is_ - replay(edit)) / seen;
    // A real fix changes more than the pace. What was not matched or replayed adds to the doubt.
    const double doubt =
        0.1 + (1 - job_.matches.matched_share) +
        std::abs(static_cast<double>((job_.replayed - job_.measured).count())) / seen;
    const auto slowdown = [](double part) { return 1 / (1 - std::clamp(part, 0.0, 0.99)); };
    found.slowdown = slowdown(saved);
    found.least_slowdown = slowdown(saved * (1 - doubt));
    found.most_slowdown = slowdown(saved * (1 + doubt));
  }

  void explain(Straggler& found, const std::vector<Cell>& cells) const {
    std::tie(found.work, found.typical_work) = compare_work(cells);
    const auto count = static_cast<double>(cells.size());
    for (const auto [rank, step] : cells) {
      found.own_time += pace_.times[rank][step] / count;
      found.typical_time += pace_.times[typical_in(step)][step] / count;
      found.sm_clock += ranks_[rank].sm_clock / count;
      found.typical_sm_clock += ranks_[typical_in(step)].sm_clock / count;
    }
    const Work& own = found.work;
    const Work& typical = found.typical_work;
    const double lost = found.own_time - found.typical_time;
    // Each counts if it would account for half of the kernels' extra time.
    const double half = 1 + (own.busy / typical.busy - 1) / 2;
    const bool has_more =
        found.form == Straggler::Form::kStages || own.blocks > half * typical.blocks;
    const bool is_throttled = found.sm_clock > 0 && found.sm_clock * half < found.typical_sm_clock;
    found.causes = {{is_throttled ? Slowness::kClocks
                     : has_more   ? Slowness::kMoreWork
                                  : Slowness::kKernels,
                     own.busy - typical.busy},
                    {Slowness::kInput, own.input - typical.input},
                    {Slowness::kCollection, own.collection - typical.collection}};
    double rest = lost;
    for (const auto& [cause, time] : found.causes) rest -= time;
    found.causes.emplace_back(Slowness::kHost, rest);
    std::erase_if(found.causes, [lost](const auto& cause) { return cause.second < lost / 10; });
    sort_largest_first(found.causes, [](const auto& cause) { return cause.second; });
    found.moves_work = !found.causes.empty() && found.causes.front().first == Slowness::kMoreWork;
  }

  /// The values of `key_of` that the ranks have, if no other judged rank has one of them.
  template <class Key>
  std::vector<Key> whole_groups(const std::vector<uint32_t>& ranks, auto key_of,
                                const Key& unknown) const {
    std::set<Key> seen;
    std::vector<Key> keys;
    for (const uint32_t rank : ranks) {
      if (seen.insert(key_of(rank)).second) keys.push_back(key_of(rank));
    }
    const auto all =
        places_where([&](uint32_t i) { return pace_.ratios[i] > 0 && seen.contains(key_of(i)); });
    return all == ranks && !seen.contains(unknown) ? keys : std::vector<Key>();
  }

  bool find_lasting(Straggler& found) const {
    const auto slow = places_where([this](uint32_t i) { return is_slow(i); });
    if (slow.empty()) return false;
    found.worst = std::ranges::max(slow, {}, [this](uint32_t i) { return excess(i); });
    for (const uint32_t rank : slow)
      (excess(rank) >= excess(found.worst) / 10 ? found.ranks : found.next).push_back(rank);

    const std::vector<int>& stages = job_.matches.stages;
    if (!stages.empty())
      found.stages = whole_groups(
          found.ranks, [&](uint32_t i) { return stages[i]; }, -1);
    found.hosts = whole_groups(
        found.ranks, [this](uint32_t i) { return ranks_[i].host; }, std::string());
    if (found.hosts.size() == found.ranks.size()) found.hosts.clear();
    // A stage whose grids are just like the others' has slower GPUs, and no more work.
    const auto [own, typical] = compare_work(cells_of(found.ranks));
    if (typical.blocks > 0 && std::abs(own.blocks / typical.blocks - 1) < pace_.threshold / 2)
      found.stages.clear();
    using enum Straggler::Form;
    found.form = !found.stages.empty() ? kStages : !found.hosts.empty() ? kHosts : kRanks;
    explain(found, cells_of(found.ranks));

    // Work that is taken from them goes to the others.
    const auto others = places_where([&](uint32_t i) {
      return pace_.ratios[i] > 0 && !std::ranges::binary_search(found.ranks, i);
    });
    double moved = 0;
    for (const uint32_t rank : found.ranks) moved += found.moves_work ? excess(rank) : 0;
    moved /= static_cast<double>(others.size() + found.ranks.size());
    std::vector<double> scales(ranks_.size(), 1 + moved);
    for (const uint32_t rank : found.ranks) scales[rank] /= pace_.ratios[rank];
    price(found, [&](uint32_t rank, size_t /*step*/) { return scales[rank]; });
    return 1 - 1 / found.slowdown >= kLeastSaving;
  }

  /// Each step waits for its slowest rank, even if that is another each time.
  bool find_changing(Straggler& found) const {
    // A pipeline's stages take turns within a step, so what merely repeats may be a microbatch.
    if (!pace_.are_steps || (!pace_.are_named && !job_.matches.stages.empty())) return false;
    found.form = Straggler::Form::kChanging;
    std::vector<Cell> late;
    std::vector<double> typical(pace_.step_count());
    std::vector<double> means(pace_.step_count());
    std::map<uint32_t, double> lost;
    for (size_t step = 0; step < pace_.step_count(); ++step) {
      const auto time_of = [&](uint32_t rank) { return pace_.times[rank][step]; };
      const auto known = places_where([&](uint32_t i) { return time_of(i) >= 0; });
      if (known.empty()) continue;
      for (const uint32_t rank : known)
        means[step] += time_of(rank) / static_cast<double>(known.size());
      typical[step] = time_of(typical_in(step));
      const uint32_t last = std::ranges::max(known, {}, time_of);
      if (time_of(last) < typical[step] * (1 + kLeastChangingSaving)) continue;
      late.push_back({last, step});
      lost[last] += time_of(last) - typical[step];
    }
    if (late.empty()) return false;
    for (const auto& [rank, time] : lost) found.ranks.push_back(rank);
    found.worst = std::ranges::max(found.ranks, {}, [&](uint32_t rank) { return lost[rank]; });
    found.late_steps = late.size();
    explain(found, late);
    price(found, [&](uint32_t rank, size_t step) {
      const double time = pace_.times[rank][step];
      return !(time > 0)        ? 1
             : found.moves_work ? means[step] / time
                                : std::min(typical[step] / time, 1.0);
    });
    return 1 - 1 / found.slowdown >= kLeastChangingSaving;
  }

  Job& job_;
  const std::vector<RankSummary>& ranks_ = job_.ranks;
  const Pace& pace_ = job_.pace;
  std::vector<char> is_judged_;
  std::vector<IntervalSet> hidden_waits_ = std::vector<IntervalSet>(ranks_.size());
  mutable DenseMap<size_t, uint32_t> typical_ranks_;
  double as_it_is_ = 0;
};

}  // namespace

void find_straggler(Job& job) { StragglerFinder(job).find(); }

}  // namespace gpuprof::analysis::ranks
