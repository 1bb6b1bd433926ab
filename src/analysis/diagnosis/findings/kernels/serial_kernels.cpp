#include "analysis/diagnosis/findings/kernels/kernel_runs.h"

namespace gpuprof::analysis::rules {

Findings serial_kernels(const Subject& subject) {
  // While a kernel's first blocks start and its last ones drain, another could use the SMs.
  static constexpr Estimate kRampTime = {0, 1000, 2000};
  // The streams must be joined again, and their kernels share the memory's bandwidth.
  static constexpr Estimate kLeastShare = {1, 0.3, 0.1};
  // A loop of shorter kernels is launch-bound's.
  constexpr Nanos kShortest = std::chrono::microseconds(10);
  const Trace& trace = subject.trace;
  // A framework's kernels work on each other's results.
  if (subject.program().toolchain != Toolchain::kCuda &&
      subject.program().toolchain != Toolchain::kDirectives)
    return {};
  KernelRuns runs(subject);
  // The part of its time that a kernel adds to the run, once those before it have filled the GPU.
  // The room beside the kernel of a time loop is small-grid's, and at worst they all depend.
  IdVector<VariantId, double> shares(runs.comes_in_batches.size(), 1);
  for (const VariantId id : shares.ids()) {
    if (runs.comes_in_batches[id] != 0 ||
        subject.kernel_uses()[id].count <= KernelRuns::kLargestBatch)
      shares[id] = subject.kernels.variants()[id].sm_share();
  }
  const auto added_part = [&kernels = subject.kernels, shares](OpId op, uint8_t place,
                                                               Scenario scenario) {
    const double share = std::max(shares[kernels.id_of(op)], kLeastShare[scenario]);
    return std::clamp((place + 1) * share - 1, 0.0, share);
  };
  Blame blame(subject.regions);
  NamedTimes names;
  int64_t count = 0;
  for (const GpuAccount& gpu : subject.gpus) {
    Nanos busy_until = Nanos::min();
    for (const OpId id : subject.steady_ops(gpu)) {
      const GpuOp op = trace.ops[id];
      const Nanos free_from = std::exchange(busy_until, std::max(busy_until, op.time.end));
      if (runs.places[id] == 0) continue;
      const KernelVariant& kernel = *subject.kernels.find(id);
      if (!kernel.has_known_shape() || kernel.is_in_several_streams || free_from > op.time.start ||
          (op.time.duration() < kShortest && shares[subject.kernels.id_of(id)] == 1) ||
          graph_node_of(trace, op) != 0) {
        runs.places[id] = 0;
        continue;
      }
      const double needed = std::max(0.0, length_of(op.time.duration()) - kRampTime.good) *
                            added_part(id, runs.places[id], Scenario::kGood);
      blame.add(id, {free_from, op.time.end - to_nanos(needed)});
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
      "beside them, or while each starts and ends. The trace cannot tell whether they depend on "
      "each other.",
      counted(count, "launch", "launches"), names.describe(trace.strings));
  finding.advice = subject.advice(
      "If they are independent, launch them into several streams, or as one larger grid. If each "
      "needs the last one's result, a CUDA graph still closes the gaps.",
      {{Toolchain::kDirectives,
        "If they are independent, give them different async queues, or make them one loop."}});
  finding.metrics = {{"kernels", count}};
  finding.remedy = {"If the kernels are independent, running them side by side",
                    [places = std::move(runs.places), added_part](
                        const Node& node, Scenario scenario, Timing& timing) {
                      if (!node.is_kernel() || places[node.op] == 0) return;
                      timing.latency = 0;
                      timing.duration = std::max(0.0, timing.duration - kRampTime[scenario]) *
                                        added_part(node.op, places[node.op], scenario);
                    }};
  return {finding};
}

}  // namespace gpuprof::analysis::rules
