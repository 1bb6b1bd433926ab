#include "analysis/diagnosis/findings/kernels/kernel_runs.h"

namespace gpuprof::analysis::rules {

Findings serial_kernels(const Subject& subject) {
  // While a kernel's first blocks start and its last ones drain, another could use the SMs.
  static constexpr Estimate kRampTime = {0, 1000, 2000};
  // The streams must be joined again, and their kernels share the memory's bandwidth.
  static constexpr Estimate kLeastShare = {0.6, 0.3, 0.1};
  const Trace& trace = subject.trace;
  // A framework's kernels work on each other's results.
  if (subject.program.toolchain != Toolchain::kCuda &&
      subject.program.toolchain != Toolchain::kDirectives)
    return {};
  KernelRuns runs(subject);
  const auto share_of_gpu = [](const KernelVariant& kernel) {
    return std::max(kernel.sm_share(), kernel.grid_fill());
  };
  Blame blame(subject.regions);
  NamedTimes names;
  int64_t count = 0;
  for (const GpuAccount& gpu : subject.gpus) {
    Nanos busy_until = Nanos::min();
    for (const OpId id : subject.steady_ops(gpu)) {
      const GpuOp op = trace.ops[id];
      const Nanos free_from = std::exchange(busy_until, std::max(busy_until, op.time.end));
      if (!runs.continues[index_of(id)]) continue;
      const KernelVariant& kernel = *subject.kernels.find(id);
      runs.continues[index_of(id)] = kernel.has_known_shape() && !kernel.is_in_several_streams &&
                                     free_from <= op.time.start && graph_node_of(trace, op) == 0;
      if (!runs.continues[index_of(id)]) continue;
      const double needed =
          std::max(0.0, length_of(op.time.duration()) - kRampTime.good) * share_of_gpu(kernel);
      blame.add(subject.regions.op_regions[id], {free_from, op.time.end - to_nanos(needed)});
      names.add(op.name, op.time.duration());
      ++count;
    }
  }
  constexpr int64_t kFewestQueued = 3;
  if (count < kFewestQueued || !subject.matters(blame.total())) return {};
  Finding finding = finding_from(blame);
  finding.kernels = names.ranked();
  finding.evidence = fmt::format(
      "{} wait in one stream for the launch before, of the same kernel: {}. The GPU has room "
      "beside "
      "them, or while each starts and ends. The trace cannot tell whether they depend on each "
      "other.",
      counted(count, "launch", "launches"), names.describe(trace.strings));
  finding.advice = subject.advice(
      "If they are independent, launch them into several streams, or as one larger grid. If each "
      "needs the last one's result, a CUDA graph still closes the gaps.",
      {{Toolchain::kDirectives,
        "If they are independent, give them different async queues, or make them one loop."}});
  finding.metrics = {{"kernels", count}};
  finding.remedy = {"Running the kernels side by side",
                    [&kernels = subject.kernels, continues = std::move(runs.continues),
                     share_of_gpu](const Node& node, Scenario scenario, Timing& timing) {
                      if (!node.is_kernel() || !continues[index_of(node.op)]) return;
                      timing.latency = 0;
                      timing.duration =
                          std::max(0.0, timing.duration - kRampTime[scenario]) *
                          std::max(share_of_gpu(*kernels.find(node.op)), kLeastShare[scenario]);
                    }};
  return {finding};
}

}  // namespace gpuprof::analysis::rules
