#include "output/verdicts/elapsed_text.h"

#include "analysis/gates/gate.h"
#include "base/text/text.h"
#include "model/names/names.h"

namespace gpuprof::output {
namespace {

using analysis::Activity;
using analysis::Cause;
using analysis::ElapsedChange;

std::string percent_suffix(double before, double after) {
  // Adding zero turns -0.0 into 0.0.
  return before > 0
             ? fmt::format(" ({:+.1f}%)", std::round(1000 * (after - before) / before) / 10 + 0.0)
             : "";
}

std::string describe_steps(const ElapsedChange& elapsed) {
  const analysis::LoopTiming& base = *elapsed.base.loop;
  const analysis::LoopTiming& next = *elapsed.next.loop;
  const auto both = [](size_t before, size_t after) {
    const auto text = [](size_t count) { return with_separators(static_cast<int64_t>(count)); };
    return before == after ? text(after) : text(before) + " and " + text(after);
  };
  std::string text =
      fmt::format("That is the {} of {} steps",
                  elapsed.measure == ElapsedChange::Measure::kMeanStep ? "mean" : "median",
                  both(base.steps, next.steps));
  if (!next.region.empty() && next.region == base.region)
    text += fmt::format(" that start with '{}'", next.region);
  if (base.warm_up + next.warm_up > 0)
    text += fmt::format(", without {} of warm-up", both(base.warm_up, next.warm_up));
  if (elapsed.measure == ElapsedChange::Measure::kMeanStep) {
    text += fmt::format("; the steps are uneven, and the median took {}, then {}",
                        human_duration(base.median.time), human_duration(next.median.time));
  }
  return fmt::format("{}. The whole run took {}, then {}{}.", text,
                     human_duration(elapsed.base.whole_run), human_duration(elapsed.next.whole_run),
                     percent_suffix(elapsed.base.whole_run, elapsed.next.whole_run));
}

/// What a reader of the step's time alone would get wrong.
std::string describe_contrary_run(const ElapsedChange& elapsed) {
  constexpr double kLarge = 1.1;
  if (!elapsed.is_per_step()) return "";
  const auto is_contrary = [&](double before, double after) {
    return (after > before * kLarge && elapsed.verdict != ElapsedChange::Verdict::kSlower) ||
           (before > after * kLarge && elapsed.verdict != ElapsedChange::Verdict::kFaster);
  };
  const auto [base, next] = std::pair(&elapsed.base, &elapsed.next);
  if (base->loop->steps != next->loop->steps && is_contrary(base->total(), next->total()))
    return fmt::format(", but the number of steps went from {} to {}", base->loop->steps,
                       next->loop->steps);
  if (!is_contrary(base->whole_run, next->whole_run)) return "";
  return fmt::format(", but the whole run went from {} to {}", human_duration(base->whole_run),
                     human_duration(next->whole_run));
}

std::string describe_run(const ElapsedChange& elapsed) {
  switch (elapsed.clock) {
    case ElapsedChange::Clock::kGpu:
      return "That is the time from the first launch to the end of the last GPU operation.";
    case ElapsedChange::Clock::kGpuAndTail:
      return "That is the time from the first launch to the end of the last range, since the "
             "host's time after the GPU's work changed.";
    case ElapsedChange::Clock::kRanges:
      return "That is the time from the start of the first range to the end of the last.";
    default:
      return "That is the length of the recording, since a side has no CUDA work and no NVTX "
             "ranges.";
  }
}

std::string describe_repeats(const ElapsedChange& elapsed) {
  const std::string runs =
      fmt::format("The times are medians of {} and {}", elapsed.base.times.size(),
                  counted(elapsed.next.times.size(), "run"));
  if (!elapsed.bounds)
    return runs + ", which are too few to tell noise from change; record 5 a side.";
  return fmt::format("{}. The change is {}.", runs, describe_ratio_bounds(*elapsed.bounds));
}

/// Host time beside the GPU's work, where it changed by enough to matter.
void note_uncounted_time(const ElapsedChange& elapsed, std::vector<std::string>& notes) {
  if (elapsed.clock > ElapsedChange::Clock::kGpuAndTail) return;
  const analysis::GpuTiming& base = *elapsed.base.typical->gpu;
  const analysis::GpuTiming& next = *elapsed.next.typical->gpu;
  const auto note = [&](const char* when, Nanos before, Nanos after) {
    const auto gap = static_cast<double>(std::chrono::abs(after - before).count());
    if (gap > std::max(base.run.time, next.run.time) / 10) {
      notes.push_back(fmt::format("Not counted: ranges {} took {}, then {}.", when,
                                  human_duration(before), human_duration(after)));
    }
  };
  note("before the first launch", base.head, next.head);
  if (elapsed.clock == ElapsedChange::Clock::kGpu)
    note("after the last GPU operation", base.tail, next.tail);
}

std::string spell(Activity activity, const std::string& name, Spelling spelling) {
  constexpr size_t kWidth = 56;
  constexpr std::string_view kCopyPrefix = "[CUDA memcpy ";
  if (activity >= Activity::kIdle)
    return spelling == Spelling::kFull ? name : shorten_path(name, kWidth);
  if (name.starts_with(kCopyPrefix) && name.ends_with(']'))
    return name.substr(kCopyPrefix.size(), name.size() - kCopyPrefix.size() - 1);
  return spelling == Spelling::kFull ? name : shorten_signature(printable(name), kWidth);
}

std::string name_alone(Activity activity, const std::string& name, Spelling spelling) {
  if (activity != Activity::kHost) return "kernel " + spell(activity, name, spelling);
  return name.empty() ? "host time outside any range"
                      : fmt::format("host time in '{}'", spell(activity, name, spelling));
}

}  // namespace

std::string signed_duration(double nanoseconds) {
  return (nanoseconds < 0 ? "-" : "+") + human_duration(std::abs(nanoseconds));
}

std::string shorten_path(std::string_view path, size_t width) {
  std::string_view end = path;
  for (size_t at = 0; end.size() > width && (at = end.find(" > ")) != std::string_view::npos;)
    end.remove_prefix(at + 3);
  return fmt::format("{}{}", end.size() < path.size() ? "… > " : "", end);
}

bool is_too_noisy(const ElapsedChange& elapsed) {
  constexpr double kLarge = 1 + analysis::Gate::kUsualLimit / 100;
  return elapsed.verdict == ElapsedChange::Verdict::kSame && elapsed.bounds &&
         (elapsed.bounds->high > kLarge || elapsed.bounds->low < 1 / kLarge);
}

std::string describe_elapsed(const ElapsedChange& elapsed) {
  const auto before = static_cast<double>(elapsed.base.time);
  const auto after = static_cast<double>(elapsed.next.time);
  const bool is_same = elapsed.verdict == ElapsedChange::Verdict::kSame;
  return fmt::format("{} {} {}{} {}{}{}",
                     elapsed.is_per_step()                      ? "a step"
                     : elapsed.base.scale != elapsed.next.scale ? "equal work"
                                                                : "the run",
                     is_same ? "took" : "went from", human_duration(before),
                     is_same ? ", then" : " to", human_duration(after),
                     percent_suffix(before, after), describe_contrary_run(elapsed));
}

std::string elapsed_headline(const ElapsedChange& elapsed) {
  using enum ElapsedChange::Verdict;
  return fmt::format("{}: {}.",
                     elapsed.verdict == kSlower   ? "It is slower"
                     : elapsed.verdict == kFaster ? "It is faster"
                     : is_too_noisy(elapsed)      ? "The runs are too noisy to tell"
                                                  : "It is the same",
                     describe_elapsed(elapsed));
}

std::vector<std::string> elapsed_notes(const ElapsedChange& elapsed) {
  std::vector<std::string> notes;
  if (elapsed.has_repeats()) notes.push_back(describe_repeats(elapsed));
  if (elapsed.is_per_step()) {
    notes.push_back(describe_steps(elapsed));
  } else if (elapsed.base.scale != elapsed.next.scale) {
    notes.push_back(fmt::format(
        "Both recordings last about {}, and the new one holds {:.0f}% as much work, so amounts are "
        "scaled to equal work.",
        human_duration(elapsed.base.whole_run), 100 * elapsed.base.scale / elapsed.next.scale));
  } else {
    notes.push_back(describe_run(elapsed));
  }
  for (const ElapsedChange::Side* side : {&elapsed.base, &elapsed.next}) {
    if (side->loop == nullptr || !side->loop->lone_stall || elapsed.has_repeats()) continue;
    const auto stall = static_cast<double>(side->loop->lone_stall->count());
    if (stall - side->loop->median.time < side->whole_run * (analysis::kSameWithin - 1)) continue;
    notes.push_back(fmt::format("Not counted: one step of the {} run took {}.",
                                side == &elapsed.base ? "base" : "new", human_duration(stall)));
  }
  note_uncounted_time(elapsed, notes);
  const std::optional<int64_t>& before = elapsed.base.period->rank;
  const std::optional<int64_t>& after = elapsed.next.period->rank;
  if (before && after && elapsed.verdict != ElapsedChange::Verdict::kSame)
    notes.push_back(fmt::format("Rank {} set the pace, then rank {}.", *before, *after));
  return notes;
}

std::string component_name(const analysis::Component& whole) {
  return whole.group.empty() ? name_alone(whole.activity, whole.key, Spelling::kShort)
                             : whole.group;
}

bool is_all_named(const Cause& cause) {
  return !cause.chiefly.empty() &&
         std::abs(cause.change - cause.chief_change) <= std::abs(cause.change) / 20;
}

std::string cause_name(const Cause& cause, Spelling spelling) {
  const Activity activity = cause.component.activity;
  if (cause.component.group.empty()) return name_alone(activity, cause.parts[0].name, spelling);
  const std::vector<std::string> names =
      mapped(cause.chiefly, [&](auto& name) { return spell(activity, name, spelling); });
  if (names.empty() || (names.size() > 1 && spelling == Spelling::kShort))
    return cause.component.group;
  const char* link = is_all_named(cause)
                         ? (activity == Activity::kIdle ? " in " : ": ")
                         : (activity == Activity::kIdle ? ", mostly in " : ", mostly ");
  if (activity == Activity::kIdle)
    return fmt::format("{}{}'{}'", cause.component.group, link, names[0]);
  return cause.component.group + link + join(names, " and ");
}

std::string part_name(const Cause& cause, const Cause::Part& part, Spelling spelling) {
  if (part.key.empty())
    return cause.component.activity >= Activity::kIdle ? "outside any range"
                                                       : cause.component.group;
  return spell(cause.component.activity, part.name, spelling);
}

std::vector<CauseLine> main_causes(const ElapsedChange& elapsed, size_t most) {
  std::vector<CauseLine> lines;
  int64_t rest = elapsed.delta();
  for (const Cause& cause : elapsed.causes) {
    const bool is_small = std::abs(cause.change) < std::abs(elapsed.causes[0].change) / 50;
    if (lines.size() == most || (is_small && most != SIZE_MAX)) break;
    lines.push_back({cause_name(cause, Spelling::kShort), cause.change, &cause});
    rest -= cause.change;
  }
  if (const size_t left = elapsed.causes.size() - lines.size(); left > 0)
    lines.push_back({counted(left, "smaller cause"), rest});
  return lines;
}

}  // namespace gpuprof::output
