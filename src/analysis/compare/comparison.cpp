#include "analysis/compare/comparison.h"

#include <cmath>

#include "analysis/compare/likeness.h"

namespace gpuprof::analysis {
namespace {

Comparison::Side side_of(const Runs& runs, const Digest& digest, bool is_per_step) {
  Comparison::Side side{name_runs(runs), digest.steps, digest.step_region, std::nullopt};
  if (const Tally* span = digest.find(Subject::kSpan);
      span != nullptr && span->amount(is_per_step).time > 0) {
    side.utilization = 100 * digest.find(Subject::kBusy)->amount(is_per_step).time /
                       span->amount(is_per_step).time;
  }
  return side;
}

double staged_share(const Digest& digest) {
  return static_cast<double>(digest.staged_copies) /
         static_cast<double>(std::max<int64_t>(1, digest.staged_copies + digest.peer_copies));
}

std::vector<std::string> comparison_warnings(const Digest& base, const Digest& next) {
  std::vector<std::string> warnings;
  if (base.peer_copies > 0 && staged_share(next) > staged_share(base)) {
    warnings.push_back(fmt::format(
        "peer copies became staged: {} ({}) between GPUs went through the host, where the base "
        "had {} direct and {} staged; check that peer access is possible and enabled",
        counted(next.staged_copies, "copy", "copies"), human_bytes(next.staged_bytes),
        with_separators(base.peer_copies), with_separators(base.staged_copies)));
  }
  append(warnings, setup_differences(base.setup, next.setup));
  return warnings;
}

void warn_of_traces(const Runs& runs, std::vector<std::string>& warnings) {
  for (const Digest& digest : runs) {
    if (!digest.losses.empty())
      warnings.push_back(
          fmt::format("{} lost events or is damaged, so its amounts may be wrong: {}", digest.path,
                      digest.losses.front()));
    if (!digest.doubts.empty()) warnings.push_back(digest.path + ": " + digest.doubts.front());
    if (!digest.advice_on_frames.empty())
      warnings.push_back(digest.path + ": " + digest.advice_on_frames);
  }
  const Digest* lacking = find_first(runs, [](const Digest& run) { return !run.has_gpu_times(); });
  if (lacking != nullptr) warnings.push_back(lacking->path + " has no GPU work");
}

/// True if the host spends most of each step outside any range, while the GPU has little to do.
bool waits_between_steps(const Digest& digest) {
  if (!digest.ranges || !digest.ranges->loop || digest.is_selection || digest.has_queue_work)
    return false;
  const Period& step = digest.ranges->loop->mean;
  const Tally* busy = digest.find(Subject::kBusy);
  return value_or(step.breakdown, {Activity::kHost}).exposed > step.time / 2 &&
         (busy == nullptr || busy->per_step.time < digest.find(Subject::kIdle)->per_step.time);
}

/// What makes the elapsed times less comparable than they look.
void warn_of_unlike_work(const ElapsedChange& elapsed, std::vector<std::string>& warnings) {
  const Digest& base = *elapsed.base.typical;
  const Digest& next = *elapsed.next.typical;
  if (waits_between_steps(base) || waits_between_steps(next)) {
    warnings.emplace_back(
        "most of the time passes between the ranges; if the program waits for requests there, the "
        "elapsed time follows their arrival, so limit a range's percentiles in a budget instead");
  }
  if (elapsed.is_per_step()) {
    constexpr double kOtherBatch = 1.2;
    const auto [less, more] = std::minmax({input_bytes(base, true), input_bytes(next, true)});
    if (less > 0 && more > kOtherBatch * less) {
      warnings.push_back(fmt::format(
          "a step copies {} to the GPU, then {}; if the batch size changed, the steps do unlike "
          "amounts of work",
          human_bytes(input_bytes(base, true)), human_bytes(input_bytes(next, true))));
    }
    return;
  }
  if (elapsed.base.scale != elapsed.next.scale) return;
  if (base.steps != next.steps && base.steps > 0 && next.steps > 0 &&
      only_steps_are_alike(base, next)) {
    warnings.push_back(
        fmt::format("the number of steps differs: {}, then {}; whole runs are compared", base.steps,
                    next.steps));
  } else if (const std::optional<double> ratio = find_work_ratio(base, next)) {
    warnings.push_back(
        fmt::format("the new run launches its work {:.2g} times as often; check that both runs did "
                    "the same job",
                    *ratio));
  } else if (elapsed.verdict == ElapsedChange::Verdict::kSame && !have_like_totals(base, next)) {
    warnings.emplace_back(
        "the runs are as long but launch unlike work; if they are windows of one length, that says "
        "nothing of their speed, so name their steps with --step");
  }
}

std::vector<Change> changes_without_effect(const Comparison& comparison) {
  const ElapsedChange& elapsed = comparison.elapsed;
  const bool is_same = elapsed.verdict == ElapsedChange::Verdict::kSame;
  std::map<std::string_view, double> effects;
  for (const Cause& cause : elapsed.causes) {
    for (const Cause::Part& part : cause.parts) {
      if (cause.component.activity < Activity::kIdle)
        effects[part.key] += static_cast<double>(part.change);
    }
  }
  // The lists may be of whole runs where the causes are of a step.
  const double steps = elapsed.is_per_step() && !comparison.footing.is_per_step
                           ? static_cast<double>(comparison.next.steps)
                           : 1;
  const auto longer = static_cast<double>(std::max(elapsed.base.time, elapsed.next.time));
  const bool has_staging =
      elapsed.base.typical->staged_copies + elapsed.next.typical->staged_copies > 0;
  return filtered(comparison.work, [&](const Change& change) {
    const double own = change.delta() / steps;
    if (!change.is_real() || std::abs(own) < longer * (kSameWithin - 1)) return false;
    // These have causes of other names.
    const bool is_named_alike =
        change.subject == Subject::kKernel || (change.subject == Subject::kCopy && !has_staging);
    return (is_same && std::abs(own) > 2 * std::abs(static_cast<double>(elapsed.delta()))) ||
           (is_named_alike && value_or(effects, change.key) / own < 0.25);
  });
}

}  // namespace

Comparison compare(const Runs& base_runs, const Runs& next_runs, Basis basis) {
  Comparison result;
  result.elapsed = compare_elapsed(base_runs, next_runs, basis);
  const ElapsedChange& elapsed = result.elapsed;
  const Digest& base = *elapsed.base.typical;
  const Digest& next = *elapsed.next.typical;
  result.footing = {elapsed.is_per_step() && base.has_gpu_work() == next.has_gpu_work() &&
                        (base.steps != next.steps || only_steps_are_alike(base, next)),
                    elapsed.base.scale, elapsed.next.scale};
  static_cast<Changes&>(result) = find_changes(base_runs, next_runs, result.footing);
  result.base = side_of(base_runs, base, result.footing.is_per_step);
  result.next = side_of(next_runs, next, result.footing.is_per_step);
  result.without_effect = changes_without_effect(result);

  result.warnings = comparison_warnings(base, next);
  for (const Runs* runs : {&base_runs, &next_runs}) warn_of_traces(*runs, result.warnings);
  result.warnings.erase(std::unique(result.warnings.begin(), result.warnings.end()),
                        result.warnings.end());
  warn_of_unlike_work(elapsed, result.warnings);
  return result;
}

}  // namespace gpuprof::analysis
