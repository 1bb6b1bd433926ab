#include "analysis/compare/elapsed_change.h"

#include <cmath>

#include "analysis/compare/likeness.h"
#include "analysis/compare/noise.h"

namespace gpuprof::analysis {
namespace {

using Clock = ElapsedChange::Clock;
using Measure = ElapsedChange::Measure;

double as_double(Nanos time) { return static_cast<double>(time.count()); }

/// A figure of both sides. All that is decided from one comes out alike if they are swapped.
struct Figures {
  double base = 0;
  double next = 0;

  double gap() const { return std::abs(next - base); }
  double larger() const { return std::max(base, next); }
  double smaller() const { return std::min(base, next); }
  double log_ratio() const { return std::log(next + 1) - std::log(base + 1); }
  bool is_within(double factor) const { return larger() <= smaller() * factor; }
};

class ElapsedComparer {
 public:
  ElapsedComparer(const Runs& base, const Runs& next)
      : base_(base), next_(next), clock_(choose_clock()) {}

  ElapsedChange compare(Basis basis) const {
    const bool is_whole = basis == Basis::kWholeRun;
    ElapsedChange change;
    change.measure = is_whole ? Measure::kRun : choose_measure();
    change.clock = clock_;
    const Figures scales =
        is_whole || change.is_per_step() ? Figures{1, 1} : scales_for_equal_work();
    const Breakdown base = measure_side(base_, change.measure, scales.base, change.base);
    const Breakdown next = measure_side(next_, change.measure, scales.next, change.next);
    change.causes = find_causes(base, next, change.delta());
    change.bounds = ratio_bounds(change.base.times, change.next.times);
    if (change.bounds && change.base.time > 0) {
      // The interval is of ranks, and need not hold the ratio of the medians.
      const double ratio = median_of(change.next.times) / median_of(change.base.times);
      change.bounds->low = std::min(change.bounds->low, ratio);
      change.bounds->high = std::max(change.bounds->high, ratio);
    }
    if (!is_the_same(change)) {
      change.verdict =
          change.delta() > 0 ? ElapsedChange::Verdict::kSlower : ElapsedChange::Verdict::kFaster;
    }
    return change;
  }

 private:
  bool all_runs(auto test) const {
    return std::ranges::all_of(base_, test) && std::ranges::all_of(next_, test);
  }
  Figures medians(auto of_run) const {
    return {median_of(mapped(base_, of_run)), median_of(mapped(next_, of_run))};
  }

  Clock choose_clock() const {
    if (!all_runs([](const Digest& run) { return run.has_gpu_work(); })) {
      return all_runs([](const Digest& run) { return run.ranges.has_value(); }) ? Clock::kRanges
                                                                                : Clock::kRecording;
    }
    // Else work that moved from the GPU to the host would seem to have vanished.
    const Figures tails = medians([](const Digest& run) { return as_double(run.gpu->tail); });
    const Figures runs = medians([](const Digest& run) { return run.gpu->run.time; });
    const bool has_moved = all_runs([](const Digest& run) { return run.ranges.has_value(); }) &&
                           tails.larger() >= 2 * tails.smaller() &&
                           tails.gap() > runs.larger() / 10;
    return has_moved ? Clock::kGpuAndTail : Clock::kGpu;
  }

  const Timing& timing_of(const Digest& run) const {
    return clock_ == Clock::kRecording ? run.recording
           : clock_ == Clock::kRanges  ? *run.ranges
                                       : *run.gpu;
  }
  const LoopTiming& loop_of(const Digest& run) const { return *timing_of(run).loop; }

  const Period& period_of(const Digest& run, Measure measure) const {
    if (measure == Measure::kRun)
      return clock_ == Clock::kGpuAndTail ? run.gpu->run_with_tail : timing_of(run).run;
    return measure == Measure::kMeanStep ? loop_of(run).mean : loop_of(run).median;
  }
  Figures times(Measure measure) const {
    return medians([&](const Digest& run) { return period_of(run, measure).time; });
  }
  const Digest& typical(const Runs& runs, Measure measure) const {
    const auto time_of = [&](uint32_t i) { return period_of(runs[i], measure).time; };
    return runs[ids_by(runs.size(), time_of)[(runs.size() - 1) / 2]];
  }

  bool are_like_loops(const Digest& a, const Digest& b) const {
    if (a.has_gpu_work() == b.has_gpu_work()) return have_like_steps(a, b);
    return loop_of(a).is_named && loop_of(a).region == loop_of(b).region;
  }

  Measure choose_measure() const {
    if (!all_runs([this](const Digest& run) { return timing_of(run).loop.has_value(); }))
      return Measure::kRun;
    const Digest& base = typical(base_, Measure::kRun);
    const Digest& next = typical(next_, Measure::kRun);
    const auto is_like = [this](const Runs& runs, const Digest& model) {
      return std::ranges::all_of(runs, [&](auto& run) { return are_like_loops(model, run); });
    };
    if (!are_like_loops(base, next) || !is_like(base_, base) || !is_like(next_, next))
      return Measure::kRun;
    // The median is steadier, but is blind to a stall every few steps.
    const double by_median = times(Measure::kMedianStep).log_ratio();
    const double by_mean = times(Measure::kMeanStep).log_ratio();
    const Figures errors = medians([this](const Digest& run) { return loop_of(run).error; });
    const double least = std::log(kSameWithin);
    const bool mean_differs =
        std::abs(by_mean - by_median) > std::max(least, std::abs(by_median) / 5);
    const bool is_mean_astray =
        by_mean * by_median < 0 && std::abs(by_median) > least &&
        times(Measure::kMeanStep).gap() < 2 * std::hypot(errors.base, errors.next);
    const Measure measure =
        mean_differs && !is_mean_astray ? Measure::kMeanStep : Measure::kMedianStep;
    return has_changed_outside_steps(measure) ? Measure::kRun : measure;
  }

  /// True if the steps miss the change. What comes before them is start-up, and is left out, if
  /// they are named as steps or are most of the run.
  bool has_changed_outside_steps(Measure measure) const {
    constexpr double kLeastChange = 1.05;
    constexpr double kTimesTheSteps = 4;
    const auto count = [this](const Digest& run) {
      return static_cast<double>(loop_of(run).steps);
    };
    const bool is_main_loop = all_runs([&](const Digest& run) {
      return loop_of(run).is_named ||
             count(run) * period_of(run, measure).time > as_double(loop_of(run).before);
    });
    const Figures rests = medians([&](const Digest& run) {
      const double whole = period_of(run, Measure::kRun).time;
      if (!is_main_loop) return whole - count(run) * period_of(run, measure).time;
      const double tail = whole - timing_of(run).run.time;
      return loop_of(run).long_warm_up + as_double(loop_of(run).after) + tail;
    });
    // Whole runs are comparable only if their numbers of steps are close, and the rest outweighs
    // the difference.
    const Figures counts = medians(count);
    const Figures step = times(measure);
    if (counts.gap() > std::max(1.0, counts.larger() / 10) ||
        rests.gap() < 2 * counts.gap() * step.larger())
      return false;
    const Figures totals{std::max(0.0, counts.smaller() * step.base + rests.base),
                         std::max(0.0, counts.smaller() * step.next + rests.next)};
    const bool is_contrary = is_main_loop && totals.log_ratio() * step.log_ratio() < 0;
    return !totals.is_within(kLeastChange) &&
           (is_contrary ||
            std::abs(totals.log_ratio()) > kTimesTheSteps * std::abs(step.log_ratio()));
  }

  /// Two windows of one length tell only how much work fitted in each.
  Figures scales_for_equal_work() const {
    if (clock_ != Clock::kGpu || !times(Measure::kRun).is_within(kSameWithin) ||
        !all_runs([](const Digest& run) { return run.gpu->is_window; }))
      return {1, 1};
    const double ratio =
        find_work_ratio(typical(base_, Measure::kRun), typical(next_, Measure::kRun)).value_or(1);
    return ratio < 1 ? Figures{ratio, 1} : Figures{1, 1 / ratio};
  }

  Breakdown measure_side(const Runs& runs, Measure measure, double scale,
                         ElapsedChange::Side& side) const {
    side.scale = scale;
    side.times = mapped(runs, [&](auto& run) { return scale * period_of(run, measure).time; });
    side.time = std::llround(median_of(side.times));
    side.whole_run =
        median_of(mapped(runs, [&](auto& run) { return period_of(run, Measure::kRun).time; }));
    side.typical = &typical(runs, measure);
    side.period = &period_of(*side.typical, measure);
    if (measure != Measure::kRun) side.loop = &loop_of(*side.typical);

    Breakdown blend;
    const std::vector<double> weights = weights_around(side.times, median_of(side.times));
    for (size_t i = 0; i < runs.size(); ++i) {
      if (weights[i] == 0) continue;
      for (const auto& [component, time] : period_of(runs[i], measure).breakdown) {
        ComponentTime& sum = blend.try_emplace(component, ComponentTime{time.name}).first->second;
        sum.exposed += scale * weights[i] * time.exposed;
        sum.summed += scale * weights[i] * time.summed;
      }
    }
    return blend;
  }

  static bool is_the_same(const ElapsedChange& change) {
    // Steps that vary much can hide no more than this.
    constexpr double kMostHiddenByNoise = 1.05;
    if (change.bounds)
      return change.bounds->low <= kSameWithin && change.bounds->high * kSameWithin >= 1;
    const Figures both{static_cast<double>(change.base.time),
                       static_cast<double>(change.next.time)};
    return both.is_within(kSameWithin) ||
           (change.is_per_step() && both.is_within(kMostHiddenByNoise) &&
            both.gap() <=
                kErrorsInNoise * std::hypot(change.base.loop->error, change.next.loop->error));
  }

  const Runs& base_;
  const Runs& next_;
  const Clock clock_;
};

}  // namespace

ElapsedChange compare_elapsed(const Runs& base, const Runs& next, Basis basis) {
  return ElapsedComparer(base, next).compare(basis);
}

}  // namespace gpuprof::analysis
