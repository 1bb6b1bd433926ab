#include "analysis/gates/gate.h"

#include <set>

namespace gpuprof::analysis {
namespace {

constexpr double kLeastGatedShare = 0.01;

std::vector<std::string> find_faults(const Runs& base, const Runs& next) {
  std::vector<std::string> faults;
  // A damaged baseline can hide any growth.
  for (const Runs* runs : {&next, &base}) {
    for (const Digest& run : *runs) {
      const std::string fault = run.path + " lost events or is damaged";
      if (!run.losses.empty() && !holds(faults, fault)) faults.push_back(fault);
    }
  }
  for (const Digest& run : next) {
    if ((!run.has_gpu_work() && std::ranges::any_of(base, &Digest::has_gpu_work)) ||
        (!run.has_gpu_times() && std::ranges::any_of(base, &Digest::has_gpu_times))) {
      faults.push_back(run.path + " has no GPU work, and the baseline has");
    } else if (run.is_empty() && !std::ranges::all_of(base, &Digest::is_empty)) {
      faults.push_back(run.path + " has no ranges, and the baseline has");
    }
  }
  return faults;
}

/// Of the GPU's operations, or else of its graphics queues, or else of the outermost regions.
double total_work(const Digest& digest, Footing footing) {
  const bool is_on_gpu = digest.has_gpu_work();
  double time = 0;
  for (const Tally& tally : digest.tallies) {
    if (is_on_gpu               ? is_gpu_op(tally.subject)
        : digest.has_queue_work ? tally.subject == Subject::kBusy
                                : tally.subject == Subject::kRegionWall && !tally.parent)
      time += tally.amount(footing.is_per_step).time;
  }
  return time * footing.base_scale;
}

std::vector<Change> gated_changes(const Changes& changes, const Digest& baseline, Footing footing) {
  const bool is_on_gpu = baseline.has_gpu_times();
  const double least = kLeastGatedShare * total_work(baseline, footing);
  const auto is_gated = [&](const Change& change) {
    switch (change.subject) {
      case Subject::kAllKernels:
      case Subject::kAllCopies: return true;
      case Subject::kKernel:
      case Subject::kGraph:
      case Subject::kRegion: return is_on_gpu && change.base.time >= least;
      case Subject::kRegionWall: return !is_on_gpu && least > 0 && change.base.time >= least;
      default: return false;
    }
  };
  std::vector<Change> gated;
  for (const auto* list : {&changes.work, &changes.regions, &changes.totals})
    append(gated, filtered(*list, is_gated));
  return gated;
}

/// All that the gate looks at, whether or not it grew.
std::vector<GateVerdict::Breach> gated_work(const Runs& base, const Runs& next,
                                            const Comparison& comparison, Footing footing) {
  const Digest& baseline = *comparison.elapsed.base.typical;
  const auto on = [&](Footing wanted) {
    return wanted == comparison.footing
               ? gated_changes(comparison, baseline, wanted)
               : gated_changes(find_changes(base, next, wanted), baseline, wanted);
  };
  auto gated = mapped(on(footing), [&](const Change& change) {
    return GateVerdict::Breach{change, footing.is_per_step};
  });
  if (!footing.is_per_step) return gated;
  // Set-up is in no step.
  std::set<TallyKey> in_steps;
  for (const Tally& tally : baseline.tallies) {
    if (tally.per_step.time > 0) in_steps.emplace(tally.subject, tally.key);
  }
  for (const Change& change : on(Footing())) {
    if (!in_steps.contains({change.subject, change.key})) gated.push_back({change, false});
  }
  return gated;
}

}  // namespace

GateVerdict judge(const Gate& gate, const Runs& base, const Runs& next,
                  const Comparison& comparison) {
  const ElapsedChange& elapsed = comparison.elapsed;
  const double factor = 1 + gate.max_percent / 100;
  const auto before = static_cast<double>(elapsed.base.time);
  const auto after = static_cast<double>(elapsed.next.time);
  GateVerdict verdict{gate, find_faults(base, next)};
  if (gate.mode != Gate::Mode::kWork) {
    verdict.elapsed = gate.needs_confidence             ? judge_bounds(elapsed.bounds, factor)
                      : exceeds(after, before * factor) ? Outcome::kFail
                                                        : Outcome::kPass;
  }
  if (gate.mode == Gate::Mode::kTime) return verdict;

  // More steps in no more time are no more work. More steps in more time may be.
  const bool is_no_longer = gate.mode == Gate::Mode::kBoth &&
                            !exceeds(elapsed.next.total(), elapsed.base.total() * factor);
  const bool are_as_many =
      !elapsed.is_per_step() || elapsed.base.loop->steps == elapsed.next.loop->steps;
  // A renderer draws for as long as it is left to, so its number of frames says nothing.
  const bool is_levelled = gate.mode == Gate::Mode::kBoth &&
                           (is_no_longer || are_as_many || elapsed.base.typical->has_frames);
  const std::vector<GateVerdict::Breach> gated =
      gated_work(base, next, comparison, is_levelled ? comparison.footing : Footing());
  const double quicker = 1 - gate.max_percent / 100;
  const bool is_excused = is_no_longer && exceeds(before * quicker, after);
  const bool is_surely_excused =
      !gate.needs_confidence || judge_bounds(elapsed.bounds, quicker) == Outcome::kPass;
  for (GateVerdict::Breach breach : gated) {
    const Change& change = breach.change;
    if (!exceeds(change.next.time, change.base.time * factor)) continue;
    if (gate.needs_confidence) {
      breach.bounds = ratio_bounds(change.base_times, change.next_times, gated.size());
      breach.outcome = std::min(judge_bounds(breach.bounds, factor), Outcome::kUnsure);
    }
    if (is_excused) breach.outcome = is_surely_excused ? Outcome::kNote : Outcome::kUnsure;
    verdict.breaches.push_back(std::move(breach));
  }
  return verdict;
}

}  // namespace gpuprof::analysis
