#include "analysis/ranks/straggler_price.h"

#include "analysis/core/statistics.h"

namespace gpuprof::analysis::ranks {
namespace {

/// On the job's clock.
struct JobInterval {
  double start;
  double end;

  double length() const { return end - start; }
};

/// What the typical rank did in some time.
struct Load {
  double time = 0;
  double own = 0;
  double busy = 0;

  void add(const Load& other, double weight = 1) {
    time += weight * other.time;
    own += weight * other.own;
    busy += weight * other.busy;
  }

  /// The least time that it could take at the pace of `cured`. Own time alone would not do, since
  /// it may hold waits on the host.
  double least_time(const Load& cured) const {
    return cured.time * std::min(own / std::max(cured.own, 1.0), busy / std::max(cured.busy, 1.0));
  }
};

class SuspectPricer {
 public:
  SuspectPricer(Job& job, const std::vector<IntervalSet>& hidden_waits)
      : job_(job), hidden_waits_(hidden_waits) {
    const double end = std::ranges::max(job.matches.instances, {}, &Instance::mean_end).mean_end;
    job.measured = Nanos(std::llround(end - pace_.edges.front()));
    job.replayed = Nanos(std::llround(as_it_is_.end - pace_.edges.front()));
  }

  /// Each is priced by itself. It also counts if it would matter once the others are gone.
  void price(const std::vector<Suspect>& suspects) {
    const auto all = mapped(suspects, [](const Suspect& suspect) { return &suspect; });
    const double end_without_all = all.size() > 1 ? replay(all).end : 0;
    for (const Suspect& suspect : suspects) {
      Straggler found = suspect.found;
      const bool lasts = goes_on_unseen(found);
      const double seen = time_seen(found.ranks);
      const double whole = std::max(steady_time().length(), seen);
      const double out_of = lasts ? seen : whole;
      const JobForecast cured = replay({&suspect});
      const std::vector<char> is_seen = steps_seen(found.ranks);
      const Load healthy = cured_load(cured, is_seen);
      const double gain = as_it_is_.end - cured.end;
      const double saved = std::min(gain / out_of, std::max(gain / whole, spare_part(healthy)));
      const auto others = filtered(all, [&](const Suspect* other) { return other != &suspect; });
      const bool is_hidden =
          found.form != Straggler::Form::kChanging && !others.empty() &&
          (replay(others).end - end_without_all) / out_of >= suspect.least_saving;
      if (saved < suspect.least_saving && !is_hidden) continue;
      // A real fix changes more than the pace. What was not matched or replayed adds to the doubt.
      const double doubt =
          0.1 + (1 - job_.matches.matched_share) +
          std::abs(static_cast<double>((job_.replayed - job_.measured).count())) / out_of;
      const auto slowdown = [](double part) { return 1 / (1 - std::clamp(part, 0.0, 0.99)); };
      found.slowdown = slowdown(saved);
      found.least_slowdown = slowdown(saved * (1 - doubt));
      found.most_slowdown = slowdown(saved * (1 + doubt));
      found.step_factor = step_factor(cured, is_seen, lasts ? 1 / found.slowdown : 1, healthy);
      job_.stragglers.push_back(std::move(found));
    }
    sort_largest_first(job_.stragglers, [](const Straggler& found) { return found.slowdown; });
  }

 private:
  JobForecast replay(const std::vector<const Suspect*>& cured) const {
    return replay_job(job_.ranks, job_.matches, pace_, hidden_waits_,
                      [&](uint32_t rank, size_t step) {
                        double scale = 1;
                        for (const Suspect* suspect : cured) scale *= suspect->edit(rank, step);
                        return scale;
                      });
  }

  /// Whether the steps that were not compared are likely to be as slow. One pause says nothing of
  /// them.
  bool goes_on_unseen(const Straggler& found) const {
    if (found.late_count > 0)
      return found.late_count > 2 && 3 * found.late_count > 2 * pace_.step_count();
    if (pace_.step_count() > 1 || found.causes.empty()) return true;
    return found.causes.front().first != Slowness::kHost &&
           found.causes.front().first != Slowness::kCollection;
  }

  /// The steps of the Pace that one of the ranks has, since only those are replayed at another
  /// pace.
  std::vector<char> steps_seen(const std::vector<uint32_t>& ranks) const {
    std::vector<char> is_seen(pace_.step_count());
    for (const uint32_t rank : ranks) {
      for (size_t step = 0; step < is_seen.size(); ++step) {
        if (pace_.times[rank][step] >= 0) is_seen[step] = 1;
      }
    }
    return is_seen;
  }

  /// How long the ranks were recorded.
  double time_seen(const std::vector<uint32_t>& ranks) const {
    double seen = 1;
    for (const uint32_t rank : ranks) {
      const Clock& clock = job_.matches.clocks[rank];
      const std::vector<CollectiveRun>& runs = job_.ranks[rank].runs;
      const double first =
          pace_.is_whole_run ? pace_.edges.front() : clock(runs.front().time.start);
      seen = std::max(seen, clock(runs.back().time.end) - std::max(pace_.edges.front(), first));
    }
    return seen;
  }

  JobInterval steady_time() const {
    const Nanos start =
        typical_.has_steps ? typical_.steps[typical_.warm_up].start : typical_.span.start;
    return {clock_(start), clock_(typical_.span.end)};
  }

  Load load_in(JobInterval interval) const {
    const Interval time{clock_.to_rank(interval.start), clock_.to_rank(interval.end)};
    return {interval.length(), own_.within(time), work_within(typical_, time).busy};
  }

  /// Whether the typical rank's file lacks the first collectives, and so its waits in them.
  bool misses_first_collectives() const {
    if (typical_.runs.empty()) return true;
    const double first = clock_(typical_.runs.front().time.end);
    for (size_t i = 0; i < job_.ranks.size(); ++i) {
      const std::vector<CollectiveRun>& runs = job_.ranks[i].runs;
      if (runs.size() <= typical_.runs.size()) continue;
      const size_t last_extra = runs.size() - typical_.runs.size() - 1;
      const double end = job_.matches.clocks[i](runs[last_extra].time.end);
      if (end > steady_time().start && end < first) return true;
    }
    return false;
  }

  /// Empty, which sets no least time, if the typical rank's waits are not all known.
  Load cured_load(const JobForecast& cured, const std::vector<char>& is_seen) const {
    Load load;
    if (misses_first_collectives()) return load;
    for (size_t step = 0; step < is_seen.size(); ++step) {
      if (is_seen[step] == 0 || !(pace_.times[job_.typical][step] >= 0)) continue;
      load.add(load_in({pace_.edges[step], pace_.edges[step + 1]}));
      load.time -= as_it_is_.steps[step] - cured.steps[step];
    }
    return load;
  }

  /// The part of the typical rank's time that its work does not need. No fix can save more.
  double spare_part(const Load& healthy) const {
    if (typical_.runs.empty()) return 1;
    // No wait can show after the last collective.
    const JobInterval time{steady_time().start, clock_(typical_.runs.back().time.end)};
    return time.length() > 0 ? 1 - load_in(time).least_time(healthy) / time.length() : 1;
  }

  /// The typical rank's steps need not be the job's. What a step of the job gains comes out of that
  /// rank's waits in it. Time in no such step shrinks by `elsewhere`, as far as its work allows.
  double step_factor(const JobForecast& cured, const std::vector<char>& is_seen, double elsewhere,
                     const Load& healthy) const {
    if (!typical_.has_steps) return elsewhere;
    // The length counts a little, for steps with no wait.
    const auto weight = [](const Load& load) { return 1.001 * load.time - load.own; };
    std::vector<int64_t> before;
    std::vector<int64_t> after;
    // As for Steps::period, the last step counts only if it is the only one.
    for (size_t i = typical_.warm_up; i < std::max<size_t>(typical_.steps.size() - 1, 1); ++i) {
      const JobInterval time{clock_(typical_.steps[i].start), clock_(typical_.steps[i].end)};
      double length = 0;
      Load unseen = load_in(time);
      for (size_t step = pace_.step_at(time.start); step <= pace_.step_at(time.end); ++step) {
        const JobInterval of_job{pace_.edges[step], pace_.edges[step + 1]};
        const JobInterval shared{std::max(time.start, of_job.start),
                                 std::min(time.end, of_job.end)};
        if (shared.length() <= 0 || is_seen[step] == 0) continue;
        const Load seen = load_in(shared);
        const double share = weight(seen) / std::max(weight(load_in(of_job)), 1.0);
        length += seen.time - share * (as_it_is_.steps[step] - cured.steps[step]);
        unseen.add(seen, -1);
      }
      length +=
          std::max(unseen.time * elsewhere, std::min(unseen.time, unseen.least_time(healthy)));
      before.push_back(std::llround(time.length()));
      after.push_back(std::llround(length));
    }
    return before.empty()
               ? elsewhere
               : std::clamp(quantile(after, 0.5) / std::max(quantile(before, 0.5), 1.0), 0.0, 1.0);
  }

  Job& job_;
  const std::vector<IntervalSet>& hidden_waits_;
  const Pace& pace_ = job_.pace;
  const RankSummary& typical_ = job_.ranks[job_.typical];
  const Clock& clock_ = job_.matches.clocks[job_.typical];
  const OwnClock own_{typical_, hidden_waits_[job_.typical]};
  const JobForecast as_it_is_ = replay({});
};

}  // namespace

void price_suspects(Job& job, const std::vector<Suspect>& suspects,
                    const std::vector<IntervalSet>& hidden_waits) {
  SuspectPricer(job, hidden_waits).price(suspects);
}

}  // namespace gpuprof::analysis::ranks
