// The findings that come from sampling the GPUs.

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/diagnosis/findings/rules.h"
#include "analysis/diagnosis/sampled.h"
#include "base/text/text.h"

namespace gpuprof::analysis::rules {
namespace {

/// Lower than for the other rules, because these spoil measurements as well as slowing them.
constexpr double kLeastHealthPercent = 2;
constexpr Nanos kLongestSampleReach = std::chrono::seconds(1);

Nanos scaled(Nanos time, double factor) {
  return Nanos(
      static_cast<int64_t>(static_cast<double>(time.count()) * std::clamp(factor, 0.0, 1.0)));
}

struct Throttling {
  Throttling(const Subject& subject, const GpuAccount& gpu) {
    const auto metric = [&](Metric which) {
      return subject.trace.find_metric(gpu.gpu, name_of(which));
    };
    const Counter* reasons = metric(Metric::kClockReasons);
    const Counter* clock = metric(Metric::kSmClock);
    if (reasons == nullptr || clock == nullptr) return;
    const Counter* limit = metric(Metric::kMaxSmClock);
    for (const Counter::Sample& sample : (limit != nullptr ? limit : clock)->samples)
      full_clock = std::max(full_clock, sample.value);
    for (size_t i = 0; i < reasons->samples.size() && full_clock > 0; ++i) {
      const ThrottleReason* reason = throttle_reason(reasons->samples[i].value);
      const Interval time = time_around(*reasons, i);
      const Nanos worked = reason != nullptr ? overlap(gpu.use.busy, time) : Nanos(0);
      if (worked <= Nanos(0)) continue;
      const double slowed_to = value_near(*clock, reasons->samples[i].time);
      by_reason[reason] += worked;
      affected += worked;
      cost += scaled(worked, 1 - slowed_to / full_clock);
      if (slowed_to < lowest_clock) std::tie(lowest_clock, worst) = std::pair(slowed_to, time);
    }
  }

  std::map<const ThrottleReason*, Nanos> by_reason;
  Nanos affected{};
  Nanos cost{};
  double full_clock = 0;
  double lowest_clock = HUGE_VAL;
  Interval worst = Interval::nothing();
};

/// One finding for all the GPUs that have a fault, in the words of the worst. The first metric of
/// each is a time, and they are added up.
Findings worst_of(Findings each, std::string action) {
  if (each.empty()) return {};
  Finding whole = std::ranges::max(each, {}, &Finding::cost);
  // GPUs that work together go at the pace of the worst. Memory-bound kernels gain less.
  whole.remedy = {std::move(action), {}, Estimate{0.3, 0.7, 1} * length_of(whole.cost), true};
  whole.cost = total_time(each, [](const Finding& finding) { return finding.cost; });
  whole.metrics[0].second =
      total_time(each, [](auto& one) { return Nanos(one.metrics[0].second); }).count();
  whole.metrics.emplace_back("gpus", each.size());
  if (each.size() > 1)
    whole.evidence += fmt::format(" It also happens on {}.", counted(each.size() - 1, "other GPU"));
  return {whole};
}

}  // namespace

Findings clock_throttle(const Subject& subject) {
  Findings each;
  for (const GpuAccount& gpu : subject.gpus) {
    const Throttling throttling(subject, gpu);
    if (!Subject::matters(throttling.cost, gpu.span(), kLeastHealthPercent)) continue;
    const auto causes = mapped(throttling.by_reason, [](const auto& cause) {
      return fmt::format("{} ({})", cause.first->label, human_duration(cause.second));
    });
    const auto duration = [](const auto& entry) { return entry.second; };
    const std::string_view main_cause =
        std::ranges::max_element(throttling.by_reason, {}, duration)->first->label;
    Finding& finding =
        each.emplace_back(Finding{.cost = throttling.cost, .example = throttling.worst});
    finding.evidence =
        fmt::format("For {} of its work, {} is held to as little as {:.0f} of {:.0f} MHz by {}.",
                    human_duration(throttling.affected), subject.name_of(gpu),
                    throttling.lowest_clock, throttling.full_clock, join(causes, ", "));
    finding.advice = contains(main_cause, "thermal")
                         ? "Improve the cooling: check fans, airflow and the inlet temperature."
                     : main_cause == "power cap"
                         ? "Raise the power limit if the board allows it (nvidia-smi -pl). Dense "
                           "math reaches the cap on healthy GPUs too."
                         : "Check the power supply, its cables and the cooling: the board itself "
                           "is asking for the slowdown.";
    finding.metrics = {{"affected_ns", throttling.affected.count()},
                       {"lowest_mhz", std::llround(throttling.lowest_clock)},
                       {"full_mhz", std::llround(throttling.full_clock)}};
  }
  return worst_of(std::move(each), "Full clocks");
}

Findings unstable_clocks(const Subject& subject) {
  Findings each;
  for (const GpuAccount& gpu : subject.gpus) {
    const std::optional<WorkingClock> clock = working_clock(subject.trace, gpu.gpu, gpu.use.busy);
    if (!clock || !clock->is_unstable()) continue;
    const Nanos cost = scaled(clock->time, 1 - clock->mean / clock->high);
    // What throttling explains has its own finding.
    if (!Subject::matters(cost - Throttling(subject, gpu).cost, gpu.busy, kLeastHealthPercent))
      continue;
    each.push_back({.cost = cost,
                    .evidence = fmt::format(
                        "The clock of {} moves between {:.0f} and {:.0f} MHz while it works, so "
                        "kernel times cannot be compared, in this run or with another.",
                        subject.name_of(gpu), clock->low, clock->high),
                    .advice = "Lock the clock while you measure (nvidia-smi --lock-gpu-clocks), "
                              "and warm the GPU up first.",
                    .metrics = {{"affected_ns", clock->time.count()},
                                {"low_mhz", std::llround(clock->low)},
                                {"high_mhz", std::llround(clock->high)}},
                    .example = gpu.use.span});
  }
  return worst_of(std::move(each), "Locking the clocks");
}

Findings shared_gpu(const Subject& subject) {
  Findings each;
  for (const GpuAccount& gpu : subject.gpus) {
    const Counter* others = subject.trace.find_metric(gpu.gpu, name_of(Metric::kOtherProcesses));
    if (others == nullptr) continue;
    const Counter* their_use =
        subject.trace.find_metric(gpu.gpu, name_of(Metric::kOtherProcessesSm));
    Finding finding;
    Nanos shared{};
    double most = 0;
    for (size_t i = 0; i < others->samples.size(); ++i) {
      // Samples are missing where it was not known, and those beside the gap say nothing of it.
      const Nanos at = others->samples[i].time;
      const Interval time = time_around(*others, i)
                                .clipped_to({at - kLongestSampleReach, at + kLongestSampleReach})
                                .clipped_to(gpu.use.span);
      const double count = std::min(others->samples[i].value, 1e6);
      if (count < 1 || time.is_nothing()) continue;
      shared += time.duration();
      most = std::max(most, count);
      finding.example.include(time);
      // Without their use, assume that they take their turns.
      finding.cost +=
          their_use != nullptr
              ? scaled(time.duration(), value_near(*their_use, others->samples[i].time) / 100)
              : scaled(overlap(gpu.use.busy, time), count / (count + 1));
    }
    if (!Subject::matters(finding.cost, gpu.span(), kLeastHealthPercent)) continue;
    finding.evidence = fmt::format(
        "For {}, {} is shared with {}; {}.", human_duration(shared), subject.name_of(gpu),
        counted(std::llround(most), "other process", "other processes"),
        their_use != nullptr
            ? fmt::format("their kernels take {} of that time", share_of(finding.cost, shared))
            : "the driver does not say how busy they are, so the cost assumes equal turns");
    finding.advice =
        "Run alone on the GPU: gpuprof monitor shows who else is there, and CUDA_VISIBLE_DEVICES "
        "picks a free one.";
    finding.metrics = {{"shared_ns", shared.count()}, {"processes", std::llround(most)}};
    each.push_back(std::move(finding));
  }
  return worst_of(std::move(each), "Having the GPU alone");
}

}  // namespace gpuprof::analysis::rules
