// Finds the ranks that hold a job back, and what they do differently.

#include <set>

#include "analysis/ranks/hidden_waits.h"
#include "analysis/ranks/straggler_price.h"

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
    const auto uncovered = places_where([this](uint32_t i) { return !(pace_.ratios[i] > 0); });
    if (uncovered.size() + 2 > ranks_.size())
      return void(job_.obstacle = "no stretch of the run is recorded on two of them");
    if (!uncovered.empty())
      job_.notes.push_back({Severity::kWarning, "uncompared-rank",
                            fmt::format("the search for a straggler leaves out {}, for lost events "
                                        "or too little that was recorded on the others too",
                                        job_.name_of(uncovered)),
                            uncovered.size()});
    job_.uncompared = uncovered;
    hidden_waits_ = waits_for_busiest(ranks_, job_.matches.clocks, pace_);
    add_waits_for_slow_kernels();
    const auto idle = places_where([this](uint32_t i) { return !hidden_waits_[i].empty(); });
    if (!idle.empty()) measure();
    add_lasting();
    add_changing();
    price_suspects(job_, suspects_, hidden_waits_);
    if (!job_.stragglers.empty()) job_.stragglers.front().idle = idle;
  }

 private:
  std::vector<uint32_t> places_where(auto test) const {
    return filtered(IdRange<uint32_t>(ranks_.size()), test);
  }

  /// The part of its time in collectives that has a match.
  double matched_share(uint32_t rank) const {
    std::array<double, 2> times{};
    for (size_t run = 0; run < ranks_[rank].runs.size(); ++run) {
      const bool is_shared = job_.matches.instances[job_.matches.of_runs[rank][run]].members > 1;
      times.at(is_shared ? 1 : 0) +=
          static_cast<double>(ranks_[rank].runs[run].time.duration().count()) + 1;
    }
    return times[1] / std::max(times[0] + times[1], 1.0);
  }

  void choose_ranks_to_judge() {
    // The wait in a lost collective would pass for own time. Other losses do no harm.
    std::multiset<size_t> whole_counts;
    for (const RankSummary& rank : ranks_) {
      if (!rank.is_damaged) whole_counts.insert(rank.runs.size());
    }
    for (uint32_t i = 0; i < ranks_.size(); ++i) {
      const bool has_peers = job_.matches.matched_share == 0 || matched_share(i) > 0.5;
      // A loss that most ranks have is no reason to doubt some of them.
      const bool is_whole = !ranks_[i].is_damaged || whole_counts.contains(ranks_[i].runs.size()) ||
                            2 * whole_counts.size() < ranks_.size();
      is_judged_.push_back(static_cast<char>(has_peers && is_whole));
    }
    if (std::ranges::any_of(ranks_, &RankSummary::is_partial)) {
      job_.obstacle = "the selection leaves out work between the collectives";
    } else if (std::ranges::all_of(ranks_, [](auto& rank) { return rank.runs.empty(); })) {
      job_.obstacle = "they have no communication kernels";
    } else if (!job_.matches.are_reliable()) {
      job_.obstacle = "too many of their collectives have no match on another";
    }
  }

  void measure() {
    job_.pace = measure_pace(ranks_, job_.matches, is_judged_, hidden_waits_);
    typical_ranks_ = {};
    const auto distance = [this](uint32_t i) {
      return std::pair(ranks_[i].is_damaged || !hidden_waits_[i].empty(),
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

  std::vector<double> ratios_by_step(uint32_t rank) const {
    return mapped(cells_of({rank}), [this](Cell cell) {
      return pace_.times[cell.rank][cell.step] / std::max(pace_.medians[cell.step], 1.0);
    });
  }

  /// Slow in all and in most steps, or clearly so in nearly each. One stall can make the first
  /// unsure.
  bool is_slow(uint32_t rank) const {
    if (!(excess(rank) > pace_.threshold)) return false;
    const std::vector<double> ratios = ratios_by_step(rank);
    if (ratios.size() >= 4 && median_of(ratios, 0.2) > 1 + pace_.threshold) return true;
    return excess(rank) > 3 * pace_.errors[rank] && median_of(ratios) > 1 + pace_.threshold / 4;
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

  /// Where some rank's kernels are slow, finds the others whose excess is mostly hidden waits.
  void add_waits_for_slow_kernels() {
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
    if (most_by_kernels == 0 || idlers.empty()) return;
    const HiddenWaits hidden(ranks_, job_.matches.clocks);
    for (const uint32_t rank : idlers) {
      const Clock& clock = job_.matches.clocks[rank];
      IntervalSet waits = hidden.of(rank, 1.1 * most_by_kernels);
      // Those of steps in which the slow rank had more to do than usual.
      append(waits, hidden_waits_[rank]);
      waits = union_of(std::move(waits));
      const std::vector<Cell> cells = cells_of({rank});
      const Nanos waited = total_time(
          cells, [&](Cell cell) { return overlap(waits, pace_.step_of(clock, cell.step)); });
      const bool explains = static_cast<double>(waited.count()) >
                            excess(rank) * pace_.typical * static_cast<double>(cells.size()) / 2;
      if (explains) hidden_waits_[rank] = waits;
    }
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

  /// The values of `key_of` whose judged ranks are all among `ranks`, with the number of those.
  template <class Key>
  std::map<Key, size_t> whole_groups(const std::vector<uint32_t>& ranks, auto key_of,
                                     const Key& unknown) const {
    std::map<Key, size_t> groups;
    for (const uint32_t rank : ranks) ++groups[key_of(rank)];
    groups.erase(unknown);
    for (uint32_t rank = 0; rank < ranks_.size(); ++rank) {
      if (pace_.ratios[rank] > 0 && !std::ranges::binary_search(ranks, rank))
        groups.erase(key_of(rank));
    }
    return groups;
  }

  /// A stage may have slow GPUs in place of more work. Then its grids tell.
  std::vector<uint32_t> ranks_of_heavy_stages(const std::vector<uint32_t>& slow) const {
    const std::vector<int>& stages = job_.matches.stages;
    if (stages.empty()) return {};
    const auto whole = whole_groups(
        slow, [&](uint32_t i) { return stages[i]; }, -1);
    return filtered(slow, [&](uint32_t rank) {
      const size_t replicas = value_or(whole, stages[rank]);
      if (replicas == 0) return false;
      const auto [own, typical] = compare_work(cells_of({rank}));
      if (typical.blocks == 0) return true;
      return replicas > 1 ? std::abs(own.blocks / typical.blocks - 1) > excess(rank) / 20
                          : own.blocks > typical.blocks * (1 + excess(rank) / 4);
    });
  }

  void add_lasting() {
    std::vector<uint32_t> slow = places_where([this](uint32_t i) { return is_slow(i); });
    if (slow.empty()) return;
    const double most = std::ranges::max(mapped(slow, [this](uint32_t i) { return excess(i); }));
    const auto is_minor = [&](uint32_t rank) { return excess(rank) < most / 10; };
    const std::vector<uint32_t> minor = filtered(slow, is_minor);
    std::erase_if(slow, is_minor);

    Straggler heavy{Straggler::Form::kStages, ranks_of_heavy_stages(slow)};
    std::erase_if(slow,
                  [&](uint32_t rank) { return std::ranges::binary_search(heavy.ranks, rank); });
    const auto stages =
        mapped(heavy.ranks, [this](uint32_t rank) { return job_.matches.stages[rank]; });
    append(heavy.stages, std::set(stages.begin(), stages.end()));

    Straggler rest{Straggler::Form::kRanks, slow};
    const auto hosts = whole_groups(
        slow, [this](uint32_t i) { return ranks_[i].host; }, std::string());
    if (hosts.size() < slow.size() &&
        std::ranges::all_of(slow, [&](uint32_t i) { return hosts.contains(ranks_[i].host); })) {
      rest.form = Straggler::Form::kHosts;
      DenseIndex<std::string_view> names;
      for (const uint32_t rank : slow) names.insert(ranks_[rank].host);
      rest.hosts = {names.keys().begin(), names.keys().end()};
    }
    for (Straggler* found : {&rest, &heavy}) {
      if (!found->ranks.empty()) add_slow_ranks(std::move(*found));
    }
    suspects_.front().found.next = minor;
  }

  /// What a rank's own time in a step must be multiplied by to be a typical rank's.
  double to_typical(uint32_t rank, size_t step) const {
    const double time = pace_.times[rank][step];
    return time > 0 ? std::min(pace_.times[typical_in(step)][step] / time, 1.0)
                    : 1 / pace_.ratios[rank];
  }

  void add_slow_ranks(Straggler found) {
    found.worst = std::ranges::max(found.ranks, {}, [this](uint32_t i) { return excess(i); });
    // One long stall must not make the other slow steps look usual.
    std::map<uint32_t, double> usual;
    for (const uint32_t rank : found.ranks)
      usual[rank] = std::min(excess(rank), median_of(ratios_by_step(rank), 0.75) - 1);
    const auto is_late = [&](Cell cell) {
      return to_typical(cell.rank, cell.step) < 1 / (1 + usual[cell.rank] / 4);
    };
    const std::vector<Cell> cells = cells_of(found.ranks);
    const std::vector<Cell> late = filtered(cells, is_late);
    if (4 * late.size() < 3 * cells.size()) note_steps(found, late);
    explain(found, found.late_steps.empty() ? cells : late);
    // Work that is taken from them goes to the others.
    double moved = 0;
    for (const uint32_t rank : found.ranks) moved += found.moves_work ? excess(rank) : 0;
    moved /= static_cast<double>(ranks_.size() - job_.uncompared.size());
    const PaceEdit edit = [this, moved, ranks = found.ranks](uint32_t rank, size_t step) {
      return (1 + moved) * (std::ranges::binary_search(ranks, rank) ? to_typical(rank, step) : 1);
    };
    suspects_.push_back({std::move(found), edit, kLeastSaving});
  }

  void note_steps(Straggler& found, const std::vector<Cell>& cells) const {
    const auto steps = mapped(cells, [](Cell cell) { return cell.step; });
    for (const size_t step : std::set(steps.begin(), steps.end())) {
      ++found.late_count;
      for (size_t number = pace_.numbers[step]; number < pace_.numbers[step + 1]; ++number)
        found.late_steps.push_back(static_cast<int64_t>(number));
    }
  }

  double lost_in(Cell cell) const {
    return pace_.times[cell.rank][cell.step] - pace_.times[typical_in(cell.step)][cell.step];
  }

  /// Where a few long stalls make most of the loss, the usual ups and downs would only hide them.
  void keep_the_stalls(std::vector<Cell>& late) const {
    const auto losses = mapped(late, [this](Cell cell) { return lost_in(cell); });
    const double least = std::ranges::max(losses) / 10;
    double small = 0;
    double large = 0;
    for (const double loss : losses) (loss < least ? small : large) += loss;
    if (small < large / 4) std::erase_if(late, [&](Cell cell) { return lost_in(cell) < least; });
  }

  /// Each step waits for its slowest rank, even if that is another each time.
  void add_changing() {
    if (pace_.step_count() < 2) return;
    std::vector<char> is_named(ranks_.size());
    for (const Suspect& suspect : suspects_) {
      for (const uint32_t rank : suspect.found.ranks) is_named[rank] = 1;
    }
    Straggler found{Straggler::Form::kChanging};
    std::vector<Cell> late;
    std::vector<double> means(pace_.step_count());
    for (size_t step = 0; step < pace_.step_count(); ++step) {
      const auto time_of = [&](uint32_t rank) { return pace_.times[rank][step]; };
      const auto known =
          places_where([&](uint32_t i) { return time_of(i) >= 0 && is_named[i] == 0; });
      if (known.empty()) continue;
      for (const uint32_t rank : known)
        means[step] += time_of(rank) / static_cast<double>(known.size());
      const uint32_t last = std::ranges::max(known, {}, time_of);
      if (to_typical(last, step) > 1 / (1 + kLeastChangingSaving)) continue;
      late.push_back({last, step});
    }
    if (late.empty()) return;
    keep_the_stalls(late);
    std::map<uint32_t, double> lost;
    for (const Cell cell : late) lost[cell.rank] += lost_in(cell);
    found.worst =
        std::ranges::max_element(lost, {}, [](const auto& entry) { return entry.second; })->first;
    for (const auto& [rank, time] : lost) found.ranks.push_back(rank);
    note_steps(found, late);
    explain(found, late);
    const bool evens = found.moves_work;
    // A fix for one rank leaves the others' ups and downs.
    const auto only = found.ranks.size() == 1 && !evens ? std::optional(found.worst) : std::nullopt;
    const PaceEdit edit = [this, is_named, means, evens, only](uint32_t rank, size_t step) {
      const double time = pace_.times[rank][step];
      if (is_named[rank] != 0 || !(time > 0) || rank != only.value_or(rank)) return 1.0;
      return evens ? means[step] / time : to_typical(rank, step);
    };
    suspects_.push_back({std::move(found), edit, kLeastChangingSaving});
  }

  Job& job_;
  const std::vector<RankSummary>& ranks_ = job_.ranks;
  const Pace& pace_ = job_.pace;
  std::vector<char> is_judged_;
  std::vector<IntervalSet> hidden_waits_ = std::vector<IntervalSet>(ranks_.size());
  mutable DenseMap<size_t, uint32_t> typical_ranks_;
  std::vector<Suspect> suspects_;
};

}  // namespace

void find_straggler(Job& job) { StragglerFinder(job).find(); }

}  // namespace gpuprof::analysis::ranks
