#include "analysis/diagnosis/findings/kernels/kernel_runs.h"

namespace gpuprof::analysis::rules {

KernelRuns::KernelRuns(const Subject& subject)
    : places(subject.trace.ops.size()), comes_in_batches(subject.kernels.variants().size()) {
  // Launches further apart had a wait or host work between them.
  constexpr Nanos kLongestGap = std::chrono::microseconds(5);
  constexpr int64_t kFewestBatches = 3;
  struct Run {
    VariantId variant = kNone<VariantId>;
    Nanos end{};
    Nanos step_end{};
    int64_t length = 0;
  };
  const Trace& trace = subject.trace;
  // The length of each kernel's last run, and how many have been as long.
  IdVector<VariantId, std::pair<int64_t, int64_t>> lengths(comes_in_batches.size());
  const auto close = [&](const Run& run) {
    if (run.length < 2 || run.length > kLargestBatch) return;
    auto& [length, count] = lengths[run.variant];
    count = std::exchange(length, run.length) == run.length ? count + 1 : 1;
    if (count >= kFewestBatches) comes_in_batches[run.variant] = 1;
  };
  const auto step_end_after = [&](Nanos time) {
    const bool has_steps = subject.steps && !subject.steps->region.empty();
    const std::optional<size_t> step = has_steps ? subject.steps->step_at(time) : std::nullopt;
    return step ? subject.steps->times[*step].end : kTimeLimit;
  };
  IdVector<StreamId, Run> runs(trace.streams.size());
  for (const GpuAccount& gpu : subject.gpus) {
    for (const OpId id : subject.steady_ops(gpu)) {
      const GpuOp op = trace.ops[id];
      const VariantId variant = subject.kernels.id_of(id);
      Run& run = runs[op.stream];
      if (variant != kNone<VariantId> && variant == run.variant &&
          op.time.start - run.end <= kLongestGap) {
        if (run.length == 1) run.step_end = step_end_after(run.step_end);
        if (op.time.start < run.step_end) places[id] = std::min<int64_t>(run.length, UINT8_MAX);
      }
      if (places[id] == 0) close(std::exchange(run, {variant, {}, op.time.start}));
      run.end = op.time.end;
      ++run.length;
    }
  }
  for (const Run& run : runs) close(run);
}

}  // namespace gpuprof::analysis::rules
