#include "analysis/diagnosis/sampled.h"

namespace gpuprof::analysis {

Interval time_around(const Counter& metric, size_t sample) {
  const auto& samples = metric.samples;
  const Nanos time = samples[sample].time;
  const Nanos before = sample > 0 ? time - samples[sample - 1].time : Nanos(0);
  const Nanos after = sample + 1 < samples.size() ? samples[sample + 1].time - time : before;
  return {time - (before - before / 2), std::min(time + after / 2, kTimeLimit)};
}

double value_near(const Counter& metric, Nanos time) {
  const auto& samples = metric.samples;
  auto next = std::ranges::lower_bound(samples.begin(), samples.end() - 1, time, {},
                                       &Counter::Sample::time);
  if (next != samples.begin() && time - std::prev(next)->time < next->time - time) --next;
  return next->value;
}

std::optional<WorkingClock> working_clock(const Trace& trace, GpuId gpu, const IntervalSet& busy) {
  constexpr size_t kFewestSamples = 3;
  const Counter* clock = trace.find_metric(gpu, name_of(Metric::kSmClock));
  // These are nsys's, old and new, and both are in Hz.
  const double megahertz = clock != nullptr ? 1 : 1e-6;
  for (const char* name : {"GPC Clock Frequency", "GPC Clock Frequency [MHz]"}) {
    if (clock == nullptr) clock = trace.find_metric(gpu, name);
  }
  if (clock == nullptr) return std::nullopt;

  WorkingClock result;
  std::vector<std::pair<double, Nanos>> weighed;
  for (size_t i = 0; i < clock->samples.size(); ++i) {
    const Nanos worked = overlap(busy, time_around(*clock, i));
    if (worked <= Nanos(0) || clock->samples[i].value <= 0) continue;
    weighed.emplace_back(clock->samples[i].value * megahertz, worked);
    result.time += worked;
  }
  if (weighed.size() < kFewestSamples) return std::nullopt;
  sort_by(weighed, std::identity());
  Nanos below{};
  for (const auto& [value, worked] : weighed) {
    if (below <= result.time / 20) result.low = value;
    if (below < result.time - result.time / 20) result.high = value;
    below += worked;
    result.mean +=
        value * static_cast<double>(worked.count()) / static_cast<double>(result.time.count());
  }
  return result;
}

}  // namespace gpuprof::analysis
