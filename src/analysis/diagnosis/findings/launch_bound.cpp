#include "analysis/diagnosis/findings/rules.h"

namespace gpuprof::analysis::rules {

Findings launch_bound(const Subject& subject) {
  constexpr int64_t kFewestKernels = 20;
  Blame blame(subject.regions);
  int64_t gaps = 0;
  subject.for_idle({IdleCause::kLaunch}, [&](const IdleStretch& stretch) {
    blame.add(stretch.region, stretch.time);
    ++gaps;
  });
  if (!subject.matters(blame.total())) return {};

  std::vector<int64_t> durations;
  size_t from_graphs = 0;
  for (const GpuAccount& gpu : subject.gpus) {
    for (const OpId id : subject.steady_ops(gpu)) {
      const GpuOp& op = subject.trace.ops[id];
      if (op.is_transfer()) continue;
      durations.push_back(op.time.duration().count());
      if (op.kind == OpKind::kGraph || subject.trace.kernels[op.row].graph_node != 0) ++from_graphs;
    }
  }
  const auto kernels = static_cast<int64_t>(durations.size());
  if (kernels < kFewestKernels) return {};
  const auto median = static_cast<int64_t>(quantile(durations, 0.5));

  Finding finding = finding_from(blame);
  finding.evidence = fmt::format(
      "{} with a median length of {} leave {} of {} on average while the next is launched.",
      counted(kernels, "kernel"), human_duration(Nanos(median)), counted(gaps, "gap"),
      human_duration(blame.total() / gaps));
  finding.advice =
      2 * from_graphs > durations.size()
          ? "These already run as CUDA graphs, so fuse kernels, or put more steps in each graph."
          : "Launch less often: capture the loop in a CUDA graph, fuse kernels, or give each more "
            "work with a larger batch. In PyTorch, torch.compile(mode=\"reduce-overhead\") does "
            "the first two.";
  finding.metrics = {{"kernels", kernels}, {"median_kernel_ns", median}, {"gaps", gaps}};
  // One gap alone shows nothing.
  constexpr int kGapsShown = 20;
  const Nanos margin = kGapsShown * (blame.total() / gaps + Nanos(median));
  finding.example = {finding.example.start - margin, finding.example.end + margin};
  return {finding};
}

}  // namespace gpuprof::analysis::rules
