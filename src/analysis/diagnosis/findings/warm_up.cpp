#include "analysis/diagnosis/findings/rules.h"
#include "base/text/text.h"

namespace gpuprof::analysis::rules {
namespace {

std::string advice_on_warm_up(std::string_view flag) {
  return fmt::format(
      "Leave this out of measurements with {}. If it matters in itself, look for compiling, "
      "autotuning and first allocations.",
      flag);
}

Findings start_up_without_steps(const Subject& subject) {
  Finding finding;
  for (const GpuAccount& gpu : subject.gpus) {
    const Interval before = gpu.use.span.clipped_to({-kTimeLimit, subject.steady_from});
    if (before.is_nothing()) continue;
    add_to(finding.cost, before.duration() - overlap(gpu.use.busy, before));
    finding.example.include(before);
  }
  if (!Subject::matters(finding.cost, subject.span)) return {};
  finding.evidence =
      fmt::format("The GPU idles for {} of start-up, until each kernel has run once.",
                  human_duration(finding.cost));
  finding.advice = advice_on_warm_up(fmt::format("--from {}ns", subject.steady_from.count()));
  finding.metrics = {{"steps", 0},
                     {"start_up_ns", finding.cost.count()},
                     {"steady_from_ns", subject.steady_from.count()}};
  finding.remedy = {.action = "Skipping the warm-up",
                    .most = subject.elapsed(finding.cost, {1, 1, 1})};
  return {finding};
}

}  // namespace

Findings warm_up(const Subject& subject) {
  if (!subject.steps) return start_up_without_steps(subject);
  const Steps& steps = *subject.steps;
  const Interval slow_steps{steps.times.front().start, steps.steady_from()};
  const Nanos usual(static_cast<int64_t>(steps.period.median));
  Finding finding{.example = slow_steps};
  Nanos start_up{};
  for (const GpuAccount& gpu : subject.gpus) {
    const Interval before = gpu.use.span.clipped_to({-kTimeLimit, slow_steps.start});
    if (!before.is_nothing()) {
      add_to(start_up, before.duration() - overlap(gpu.use.busy, before));
      finding.example.include(before);
    }
    const Nanos excess =
        overlap({gpu.use.span}, slow_steps) - usual * static_cast<int64_t>(steps.warm_up);
    add_to(finding.cost, std::max(Nanos(0), excess));
  }
  add_to(finding.cost, start_up);
  if (finding.cost < std::chrono::milliseconds(1) || !Subject::matters(finding.cost, subject.span))
    return {};

  std::vector<std::string> facts;
  if (steps.warm_up > 0) {
    facts.push_back(
        fmt::format("The first {} {}; later ones take {} each.",
                    steps.warm_up == 1 ? "step takes" : fmt::format("{} steps take", steps.warm_up),
                    human_duration(slow_steps.duration()), human_duration(usual)));
  }
  if (start_up > finding.cost / 10)
    facts.push_back(fmt::format("The GPU idles for {} of start-up before the first step.",
                                human_duration(start_up)));
  finding.evidence = join(facts, " ");
  // One nanosecond later, or work that ends just then would be selected too.
  const std::string flag =
      steps.warm_up > 0 && !steps.region.empty() && steps.phases.empty()
          ? "--skip-first " + shell_quote(fmt::format("{}:{}", steps.region, steps.warm_up))
          : fmt::format("--from {}ns", steps.steady_from().count() + 1);
  finding.advice = advice_on_warm_up(flag);
  finding.metrics = {{"steps", steps.warm_up},
                     {"start_up_ns", start_up.count()},
                     {"steady_from_ns", steps.steady_from().count()}};
  finding.remedy = {.action = "Skipping the warm-up",
                    .most = subject.elapsed(finding.cost, {1, 1, 1})};
  return {finding};
}

}  // namespace gpuprof::analysis::rules
