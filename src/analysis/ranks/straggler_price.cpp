#include "analysis/ranks/straggler_price.h"

#include "analysis/core/statistics.h"

namespace gpuprof::analysis::ranks {
namespace {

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
      const double out_of =
          lasts ? time_seen(found.ranks) : std::max(steady_time(), time_seen(found.ranks));
      const JobForecast cured = replay({&suspect});
      const double saved = (as_it_is_.end - cured.end) / out_of;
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
      found.step_factor =
          step_factor(cured, steps_seen(found.ranks), lasts ? 1 / found.slowdown : 1);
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

  double steady_time() const {
    const Nanos start =
        typical_.has_steps ? typical_.steps[typical_.warm_up].start : typical_.span.start;
    return static_cast<double>((typical_.span.end - start).count());
  }

  /// The typical rank's steps need not be the job's. What a step of the job gains comes out of that
  /// rank's waits in it. Time in no such step shrinks by `elsewhere`.
  double step_factor(const JobForecast& cured, const std::vector<char>& is_seen,
                     double elsewhere) const {
    const Clock& clock = job_.matches.clocks[job_.typical];
    const OwnClock own(typical_, hidden_waits_[job_.typical]);
    const auto weight = [&](double start, double end) {
      // The length counts a little, for steps with no wait.
      return 1.001 * (end - start) - own.within({clock.to_rank(start), clock.to_rank(end)});
    };
    std::vector<int64_t> before;
    std::vector<int64_t> after;
    // As for Steps::period, the last step counts only if it is the only one.
    for (size_t i = typical_.warm_up; i < std::max<size_t>(typical_.steps.size() - 1, 1); ++i) {
      const double start = clock(typical_.steps[i].start);
      const double end = clock(typical_.steps[i].end);
      double length = (end - start) * elsewhere;
      for (size_t step = pace_.step_at(start); step <= pace_.step_at(end); ++step) {
        const double from = std::max(start, pace_.edges[step]);
        const double to = std::min(end, pace_.edges[step + 1]);
        if (to <= from || is_seen[step] == 0) continue;
        const double share =
            weight(from, to) / std::max(weight(pace_.edges[step], pace_.edges[step + 1]), 1.0);
        length +=
            (to - from) * (1 - elsewhere) - share * (as_it_is_.steps[step] - cured.steps[step]);
      }
      before.push_back(std::llround(end - start));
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
  const JobForecast as_it_is_ = replay({});
};

}  // namespace

void price_suspects(Job& job, const std::vector<Suspect>& suspects,
                    const std::vector<IntervalSet>& hidden_waits) {
  SuspectPricer(job, hidden_waits).price(suspects);
}

}  // namespace gpuprof::analysis::ranks
