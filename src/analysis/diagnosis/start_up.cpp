#include "analysis/diagnosis/start_up.h"

namespace gpuprof::analysis {

std::optional<Nanos> find_end_of_start_up(const Trace& trace, const std::vector<GpuAccount>& gpus) {
  constexpr int64_t kFewestLaterOps = 20;
  constexpr int64_t kTimesSlower = 5;
  const GpuAccount& gpu = *std::ranges::max_element(gpus, {}, &GpuAccount::busy);
  IdVector<StringId, char> is_seen(trace.strings.size());
  int64_t before = 0;
  for (size_t i = 0; i < gpu.ops.size(); ++i) {
    const GpuOp op = trace.ops[gpu.ops[i]];
    if (op.kind == OpKind::kKernel && std::exchange(is_seen[op.name], 1) == 0)
      before = static_cast<int64_t>(i) + 1;
  }
  const int64_t after = std::ssize(gpu.ops) - before;
  if (before == 0 || after < std::max(kFewestLaterOps, before / 3)) return std::nullopt;
  const Interval start_up{gpu.use.span.start, trace.ops[gpu.ops[before]].time.start};
  const bool is_slow =
      start_up.duration() / before / kTimesSlower > (gpu.use.span.end - start_up.end) / after;
  const bool is_idle = overlap(gpu.use.busy, start_up) < start_up.duration() / 2;
  return is_slow && is_idle ? std::optional(start_up.end) : std::nullopt;
}

}  // namespace gpuprof::analysis
