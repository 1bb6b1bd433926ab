#include "analysis/diagnosis/findings/rules.h"

namespace gpuprof::analysis::rules {
namespace {

using namespace std::chrono_literals;

/// A framework that takes 50 us for a usual launch takes some hundreds for the slowest. A pause
/// of over ten times the usual gap is other work, which a graph would not remove.
Nanos longest_dispatch(const Subject& subject) {
  std::vector<int64_t> gaps;
  for (const GpuAccount& gpu : subject.gpus) {
    const IntervalSet& busy = gpu.use.busy;
    constexpr size_t kEnough = 10'000;
    for (size_t i = 1; i < busy.size(); i += 1 + busy.size() / kEnough) {
      if (busy[i].start >= subject.steady_from)
        gaps.push_back((busy[i].start - busy[i - 1].end).count());
    }
  }
  return gaps.empty() ? replay::kLongestDispatch
                      : std::clamp<Nanos>(to_nanos(10 * quantile(gaps, 0.75)),
                                          replay::kLongestDispatch, 1ms);
}

/// The idle time that launching causes, with the host's work in gaps of up to `longest`.
Nanos idle_in_dispatch(const Subject& subject, Nanos longest) {
  Nanos total{};
  Interval gap = Interval::nothing();
  Nanos other_work{};
  const auto close_gap = [&] {
    if (!gap.is_nothing() && gap.duration() <= longest) add_to(total, other_work);
    other_work = {};
  };
  using enum IdleCause;
  subject.for_idle({kLaunch, kHostWork}, [&](const IdleStretch& stretch) {
    if (stretch.time.start != gap.end) close_gap(), gap = stretch.time;
    gap.include(stretch.time);
    add_to(stretch.cause == kLaunch ? total : other_work, stretch.time.duration());
  });
  close_gap();
  return total;
}

Remedy graph_capture(const Subject& subject, int64_t kernels, bool has_graphs) {
  // Some launches cannot be captured, and a graph's own launch takes time.
  static constexpr Estimate kHostTimeLeft = {0.3, 0.1, 0};
  static constexpr Estimate kLatencyLeft = {1, 0.5, 0};
  // At best the kernels are fused too, and each loses what an empty kernel takes.
  constexpr double kEmptyKernel = 2000;
  const Nanos longest = longest_dispatch(subject);
  Estimate most = subject.elapsed(idle_in_dispatch(subject, longest), {1, 1, 1});
  most.good +=
      kEmptyKernel * static_cast<double>(kernels) / static_cast<double>(subject.gpus.size());
  return {has_graphs ? "Launching fewer graphs" : "Launching through a CUDA graph",
          [longest](const Node& node, Scenario scenario, Timing& timing) {
            if (!node.is_on_host()) {
              timing.latency *= kLatencyLeft[scenario];
              if (scenario == Scenario::kGood && node.is_kernel())
                timing.duration = std::max(0.0, timing.duration - kEmptyKernel);
              return;
            }
            // A graph cannot reach across a wait.
            if (!node.follows_launch || node.kind == NodeKind::kWait || node.kind == NodeKind::kMpi)
              return;
            const Nanos limit = scenario == Scenario::kPoor ? replay::kLongestDispatch : longest;
            if (node.lead.duration() <= limit) timing.lead *= kHostTimeLeft[scenario];
            if (node.time.duration() <= limit) timing.duration *= kHostTimeLeft[scenario];
          },
          most};
}

std::string advice_on_launches(const Subject& subject, bool has_graphs) {
  if (has_graphs)
    return "These already run as CUDA graphs, so fuse kernels, or put more steps in each graph.";
  return subject.advice(
      "Launch less often: capture the loop in a CUDA graph, fuse kernels, or give each more work.",
      {{Toolchain::kPyTorch,
        subject.program().uses_torch_compile
            ? "Launch less often: give torch.compile mode=\"reduce-overhead\", which adds CUDA "
              "graphs, remove graph breaks, or use a larger batch."
            : "Launch less often: torch.compile(mode=\"reduce-overhead\") fuses kernels and "
              "captures a CUDA graph. Or use torch.cuda.graph, a larger batch, or whole-tensor "
              "operations in place of a Python loop."},
       {Toolchain::kXla,
        "Launch less often: compile the whole step as one function, loop within it, or use a "
        "larger batch."},
       {Toolchain::kTensorRt,
        "Launch less often: capture enqueueV3 in a CUDA graph (trtexec --useCudaGraph), or use a "
        "larger batch."},
       {Toolchain::kDirectives,
        "Launch less often: merge neighbouring loops into one kernel, or move the outer loop into "
        "it."}});
}

}  // namespace

Findings launch_bound(const Subject& subject) {
  constexpr int64_t kFewestKernels = 20;
  Blame blame(subject.regions);
  int64_t gaps = 0;
  subject.for_idle({IdleCause::kLaunch}, [&](const IdleStretch& stretch) {
    blame.add(stretch);
    ++gaps;
  });
  if (!subject.matters(blame.total())) return {};

  std::vector<int64_t> durations;
  size_t from_graphs = 0;
  for (const GpuAccount& gpu : subject.gpus) {
    for (const OpId id : subject.steady_ops(gpu)) {
      const GpuOp& op = subject.trace.ops[id];
      if (op.is_transfer() && !subject.needs_a_cause) continue;
      durations.push_back(op.time.duration().count());
      if (op.kind == OpKind::kGraph || graph_node_of(subject.trace, op) != 0) ++from_graphs;
    }
  }
  const auto kernels = static_cast<int64_t>(durations.size());
  if (kernels < (subject.needs_a_cause ? 1 : kFewestKernels)) return {};
  const auto median = static_cast<int64_t>(quantile(durations, 0.5));

  Finding finding = finding_from(blame);
  finding.evidence = fmt::format(
      "{} with a median length of {} leave {} of {} on average while the next is launched.",
      counted(kernels, subject.needs_a_cause ? "operation" : "kernel"),
      human_duration(Nanos(median)), counted(gaps, "gap"), human_duration(blame.total() / gaps));
  const bool has_graphs = 2 * from_graphs > durations.size();
  finding.advice = advice_on_launches(subject, has_graphs);
  finding.remedy = graph_capture(subject, kernels, has_graphs);
  if (!has_graphs && from_graphs > durations.size() / 10)
    finding.advice += " That is for the launches that are not graphs yet.";
  if (subject.program().toolchain == Toolchain::kDirectives)
    finding.remedy.action = "Launching less often";
  finding.metrics = {{"kernels", kernels}, {"median_kernel_ns", median}, {"gaps", gaps}};
  // One gap alone shows nothing.
  constexpr int kGapsShown = 20;
  const Nanos margin = kGapsShown * (blame.total() / gaps + Nanos(median));
  finding.example = {finding.example.start - margin, finding.example.end + margin};
  return {finding};
}

}  // namespace gpuprof::analysis::rules
