#include <fmt/format.h>

#include <algorithm>

#include "machine/selftest/checks.h"

namespace gpuprof::machine::selftest {
namespace {

constexpr const char* kCannotTell = "the trace claims none; NVML's pids cannot be matched to ours";

/// kNone if no work was traced.
GpuId gpu_in_use(const Trace& trace) {
  return trace.ops.empty() ? kNone<GpuId> : trace.gpu_of(trace.ops[OpId{}]);
}

}  // namespace

std::optional<int64_t> count_other_users(const Trace& trace, const NvmlBaseline& baseline) {
  const GpuId gpu = gpu_in_use(trace);
  if (gpu != kNone<GpuId> && baseline.process_counts.contains(trace.gpus[gpu].uuid))
    return baseline.process_counts.at(trace.gpus[gpu].uuid);
  // A MIG device has a UUID of its own, and may be part of any of them.
  std::optional<int64_t> most;
  for (const auto& [uuid, count] : baseline.process_counts)
    most = std::max(most.value_or(0), count);
  return most;
}

Check check_gpu_samples(const Trace& trace, const NvmlBaseline& baseline) {
  const std::string name = "NVML samples";
  if (!baseline.why_unusable.empty()) return {Check::kSkipped, name, baseline.why_unusable};
  const GpuId gpu = gpu_in_use(trace);
  if (gpu == kNone<GpuId>) return {Check::kFailed, name, "no GPU work was traced"};
  size_t samples = 0;
  for (const Counter& metric : trace.gpu_metrics) {
    if (metric.gpu == gpu) samples = std::max(samples, metric.samples.size());
  }
  return Check::that(
      samples > 0, name,
      fmt::format("{} for the GPU with CUDA's UUID {}", samples, trace.gpus[gpu].uuid));
}

Check check_gpu_sharing(const Trace& trace, const NvmlBaseline& baseline) {
  const std::string name = "other processes on the GPU";
  if (!baseline.why_unusable.empty()) return {Check::kSkipped, name, baseline.why_unusable};
  const std::optional<int64_t> known = count_other_users(trace, baseline);
  const Counter* others = trace.find_metric(gpu_in_use(trace), name_of(Metric::kOtherProcesses));
  if (!known) return {Check::kSkipped, name, "NVML does not list processes"};
  if (others == nullptr) return {Check::kSkipped, name, kCannotTell};

  // While the workload had its context. The fewest, since another user may come and go.
  Interval life = Interval::nothing();
  for (const Range& range : trace.ranges) life.include(range.time);
  std::optional<int64_t> fewest;
  for (const Counter::Sample& sample : others->samples) {
    if (sample.time >= life.start && sample.time <= life.end)
      fewest = std::min(fewest.value_or(INT64_MAX), static_cast<int64_t>(sample.value));
  }
  if (!fewest) return {Check::kSkipped, name, kCannotTell};
  if (*fewest <= *known) return {Check::kPassed, name, std::to_string(*fewest)};
  return {
      Check::kFailed, name,
      fmt::format("{} while the workload ran, but {} before and after; it may be counting itself",
                  *fewest, *known)};
}

}  // namespace gpuprof::machine::selftest
