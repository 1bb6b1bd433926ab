#include "analysis/diagnosis/findings/rules.h"
#include "analysis/diagnosis/findings/transfers/copies.h"
#include "analysis/replay/default_streams.h"

namespace gpuprof::analysis::rules {
namespace {

double sm_share_of(const Subject& subject, OpId op) {
  const KernelVariant* kernel = subject.kernels.find(op);
  return kernel != nullptr ? kernel->sm_share() : 1;
}

/// Two kernels that each fill the GPU gain nothing from running together.
bool could_run_together(const Subject& subject, OpId a, OpId b) {
  const Trace& trace = subject.trace;
  if (trace.ops[a].kind == OpKind::kCopy || trace.ops[b].kind == OpKind::kCopy)
    return trace.ops[a].name != trace.ops[b].name;
  return std::max(sm_share_of(subject, a), sm_share_of(subject, b)) < 1;
}

/// The waits that only the default stream asked for.
struct ImplicitWaits {
  explicit ImplicitWaits(const Subject& subject) : blame(subject.regions) {
    // It started later than this for some other reason.
    constexpr Nanos kPrompt = std::chrono::microseconds(100);
    const Trace& trace = subject.trace;
    replay::DefaultStreams defaults(trace);
    if (!defaults.are_known() || !uses_several_streams(subject, defaults)) return;
    IdVector<GpuId, const GpuAccount*> accounts(trace.gpus.size());
    for (const GpuAccount& gpu : subject.gpus) accounts[gpu.gpu] = &gpu;
    IdVector<StreamId, Nanos> free_at(trace.streams.size(), Nanos::min());
    IdVector<GpuId, Nanos> idle_counted_to(trace.gpus.size(), Nanos::min());
    CallId call = kNone<CallId>;
    StreamId issued_in{};
    for (const OpId id : subject.schedule().whole().ops) {
      const GpuOp op = trace.ops[id];
      const CallId launch = subject.analysis.launches()[id];
      if (launch == kNone<CallId>) continue;
      const bool is_first = std::exchange(call, launch) != launch;
      if (is_first) issued_in = op.stream;
      Interval wait{std::max(trace.calls[launch].time.start, free_at[op.stream]), Nanos::min()};
      free_at[op.stream] = std::max(free_at[op.stream], op.time.end);
      OpId holder{};
      defaults.add(op, issued_in, index_of(id), [&](uint32_t other) {
        const Nanos end = trace.ops[id_at<OpId>(other)].time.end;
        if (end > wait.end && end <= op.time.start) wait.end = end, holder = id_at<OpId>(other);
      });
      if (!is_first || wait.start >= wait.end || op.time.start - wait.end > kPrompt ||
          op.time.start < subject.steady_from)
        continue;
      const GpuId gpu = trace.gpu_of(op);
      const Interval fresh{std::clamp(idle_counted_to[gpu], wait.start, wait.end), wait.end};
      idle_counted_to[gpu] = std::max(idle_counted_to[gpu], wait.end);
      const Nanos idle = fresh.duration() - overlap(accounts[gpu]->use.busy, fresh);
      const Nanos beside = could_run_together(subject, holder, id)
                               ? std::min(wait.duration() - idle, op.time.duration())
                               : Nanos(0);
      if (idle + beside == Nanos(0)) continue;
      blame.add(id, {wait.end - idle - beside, wait.end});
      ++count;
      const GpuOp in_default =
          defaults.is_default(op.stream) && trace.ops[holder].kind != OpKind::kCopy
              ? op
              : trace.ops[holder];
      culprits.add(in_default.name, idle + beside);
    }
  }

  static bool uses_several_streams(const Subject& subject, const replay::DefaultStreams& defaults) {
    std::optional<StreamId> seen;
    bool has_default = false;
    bool has_two = false;
    for (const GpuOp& op : subject.trace.ops) {
      has_default |= defaults.is_default(op.stream);
      has_two |= std::exchange(seen, op.stream).value_or(op.stream) != op.stream;
    }
    return has_default && has_two;
  }

  Blame blame;
  NamedTimes culprits;
  int64_t count = 0;
};

Remedy own_streams(const Subject& subject) {
  // Staged copies all pass through the host's memory, so they slow each other, and few run at once.
  static constexpr Estimate kCopySlowdown = {2, 1.5, 1};
  static constexpr Estimate kStagingLoad = {0.8, 0.6, 0.3};
  // Small kernels too share the memory's bandwidth.
  static constexpr Estimate kLeastSmShare = {0.5, 0.2, 0};
  std::vector<OpId> legs;
  for (const StagedCopy& copy : subject.staged_copies()) append(legs, copy.legs);
  return {"Leaving the default stream", [is_leg = mark_ops(subject.trace, legs)](
                                            const Node& node, Scenario scenario, Timing& timing) {
            if (node.is_on_host()) return;
            timing.ignored |= bit(replay::EdgeKind::kDefaultStream);
            if (node.uses(replay::Resource::kSms)) {
              timing.load = timing.duration * kLeastSmShare[scenario];
            } else if (is_leg[index_of(node.op)]) {
              timing.duration *= kCopySlowdown[scenario];
              timing.load = timing.duration * kStagingLoad[scenario];
              timing.resource = replay::kSharedResource;
            }
          }};
}

}  // namespace

Findings default_stream(const Subject& subject) {
  constexpr int64_t kFewestWaits = 2;
  // The frameworks' streams never block, so their waits are ones that they asked for.
  if (subject.program().toolchain == Toolchain::kPyTorch ||
      subject.program().toolchain == Toolchain::kXla)
    return {};
  const ImplicitWaits waits(subject);
  if (waits.count < kFewestWaits || !subject.matters(waits.blame.total())) return {};
  Finding finding = finding_from(waits.blame);
  finding.evidence = fmt::format(
      "Work in the legacy default stream waits for the other streams, and they wait for it. That "
      "holds back {} that had been launched. The work in the default stream is {}.",
      counted(waits.count, "operation"), waits.culprits.describe(subject.trace.strings));
  finding.advice = subject.advice(
      "Give that work a stream of its own, and order it with events where it needs a result. Or "
      "create the other streams with cudaStreamNonBlocking, or compile with --default-stream "
      "per-thread.",
      {{Toolchain::kDirectives,
        "Give that work an async queue too, and wait only where it needs a result."}});
  finding.metrics = {{"waits", waits.count}};
  finding.remedy = own_streams(subject);
  return {finding};
}

}  // namespace gpuprof::analysis::rules
