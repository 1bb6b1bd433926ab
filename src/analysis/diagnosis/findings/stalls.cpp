// The findings about calls that hold the host up while the GPU runs dry.

#include <algorithm>
#include <set>

#include "analysis/diagnosis/findings/rules.h"
#include "analysis/diagnosis/findings/transfers/copies.h"
#include "base/text/text.h"

namespace gpuprof::analysis::rules {
namespace {

/// The idle time that has one cause, and the calls behind it.
struct Stall {
  Stall(const Subject& subject, IdleCause cause) : blame(subject.regions) {
    Nanos last_end = Nanos::min();
    subject.for_idle({cause}, [&](const IdleStretch& stretch) {
      blame.add(stretch);
      calls.add(stretch.call, stretch.time.duration());
      if (std::exchange(last_end, stretch.time.end) != stretch.time.start)
        starts.push_back(stretch.time.start);
    });
  }

  Blame blame;
  NamedTimes calls;
  std::vector<Nanos> starts;
};

/// Allocating is expected at the start of a phase; it is a fault only if it keeps coming back.
bool recurs(const Subject& subject, const std::vector<Nanos>& times) {
  constexpr size_t kFewestSteps = 3;
  constexpr size_t kFewestGaps = 8;
  std::set<std::optional<size_t>> places;
  const IntervalSet& busy = subject.gpus.front().use.busy;
  for (const Nanos time : times) {
    places.insert(subject.steps
                      ? subject.steps->step_at(time)
                      : std::ranges::upper_bound(busy, time, {}, &Interval::end) - busy.begin());
  }
  places.erase(std::nullopt);
  return places.size() >= (subject.steps ? kFewestSteps : kFewestGaps);
}

/// Small copies to the host that it waits for, again and again.
struct Readbacks {
  /// A framework's own work for a copy, which goes away with it.
  static constexpr Estimate kDispatch = {5'000, 10'000, 20'000};

  explicit Readbacks(const Subject& subject) {
    constexpr int64_t kLargest = 4096;
    constexpr size_t kFewest = 20;
    const Trace& trace = subject.trace;
    std::vector<Interval> found;
    for (const GpuAccount& gpu : subject.gpus) {
      for (const OpId id : subject.steady_ops(gpu)) {
        const std::optional<Transfer> copy = host_copy(subject, id);
        const CallId launch = copy ? subject.analysis.launches()[id] : kNone<CallId>;
        if (launch == kNone<CallId> || copy->kind != CopyKind::kDeviceToHost ||
            copy->bytes > kLargest)
          continue;
        const Call call = trace.calls[launch];
        if (call.time.end < copy->time.start && !is_followed_by_sync(trace, launch)) continue;
        ops.push_back(id);
        found.push_back({call.time.start - to_nanos(kDispatch.likely),
                         std::max(call.time.end, copy->time.end) + to_nanos(kDispatch.poor)});
      }
    }
    if (ops.size() < kFewest) ops.clear();
    sort_by(ops, [&](OpId op) { return trace.ops[op].time.start; });
    times = union_of(std::move(found));
  }

  /// The last that starts by `time`, or else the first.
  OpId nearest(const Trace& trace, Nanos time) const {
    const auto next =
        std::ranges::upper_bound(ops, time, {}, [&](OpId op) { return trace.ops[op].time.start; });
    return next == ops.begin() ? *next : *(next - 1);
  }

  /// Calls are stored in about the order in which they end.
  static bool is_followed_by_sync(const Trace& trace, CallId launch) {
    const auto next = id_at<CallId>(index_of(launch) + 1);
    return index_of(next) < trace.calls.size() &&
           trace.calls[next].thread == trace.calls[launch].thread &&
           contains(trace.strings[trace.calls[next].name], "Synchronize");
  }

  std::vector<OpId> ops;
  IntervalSet times;
};

Remedy running_ahead(const Subject& subject, const Readbacks& readbacks) {
  return {readbacks.ops.empty() ? "Not waiting for the GPU" : "Reading results back once",
          [is_readback = mark_ops(subject.trace, readbacks.ops)](
              const Node& node, Scenario scenario, Timing& timing) {
            if (node.op != kNone<OpId> && is_readback[index_of(node.op)]) {
              timing.remove();
              if (node.kind == NodeKind::kLaunch)
                timing.lead = std::max(0.0, timing.lead - Readbacks::kDispatch[scenario]);
            }
            if (node.kind != NodeKind::kWait) return;
            timing.ignored |= bit(replay::EdgeKind::kSync);
            if (node.op == kNone<OpId>) timing.duration = 0;
          }};
}

}  // namespace

Findings sync_stall(const Subject& subject) {
  Stall stall(subject, IdleCause::kSync);
  const Nanos in_gaps = stall.blame.total();
  const Readbacks readbacks(subject);
  if (!readbacks.ops.empty()) {
    subject.for_idle({IdleCause::kLaunch, IdleCause::kCopyCall}, [&](const IdleStretch& stretch) {
      const Nanos within = overlap(readbacks.times, stretch.time);
      if (within > Nanos(0))
        stall.blame.add(readbacks.nearest(subject.trace, stretch.time.end),
                        {stretch.time.end - within, stretch.time.end});
    });
  }
  if (!subject.matters(stall.blame.total())) return {};
  Finding finding = finding_from(stall.blame);
  finding.metrics = {{"gaps", stall.starts.size()}};
  const bool reads_back = in_gaps < finding.cost / 2;
  finding.form = reads_back ? "readbacks" : "waits";
  if (!reads_back)
    finding.evidence = fmt::format(
        "The host waits for the GPU to drain, and the GPU then waits for the host, in {}: {}. ",
        counted(stall.starts.size(), "gap"), stall.calls.describe(subject.trace.strings));
  if (!readbacks.ops.empty()) {
    finding.evidence += fmt::format("The host reads back {} of up to 4 KiB, and waits for each.",
                                    counted(readbacks.ops.size(), "small result"));
    finding.metrics.emplace_back("readbacks", readbacks.ops.size());
  }
  finding.evidence = trim(finding.evidence);
  finding.advice =
      std::string(
          reads_back
              ? "Keep the values on the GPU, and read them back together. "
              : "Let the host run ahead, and read results every few steps or a step late. ") +
      subject.advice(
          subject.program().orders_streams_with_events || reads_back
              ? "Drop each wait that the host does not need."
              : "Drop each wait that the host does not need, and order streams with "
                "cudaStreamWaitEvent.",
          {{Toolchain::kPyTorch,
            "In PyTorch, .item(), .cpu() and printing a tensor all synchronise; "
            "torch.cuda.set_sync_debug_mode(\"warn\") finds them."},
           {Toolchain::kXla,
            "Printing an array, or converting it to NumPy or a float, waits for it."},
           {Toolchain::kDirectives, "The host waits for each loop unless it is async or nowait."}});
  finding.remedy = running_ahead(subject, readbacks);
  if (!reads_back) finding.remedy.action = "Not waiting for the GPU";
  // Some waits turn out to be needed.
  const Nanos copying =
      total_time(readbacks.ops, [&](OpId op) { return subject.trace.ops[op].time.duration(); });
  finding.remedy.most = subject.elapsed(
      finding.cost + copying, reads_back ? Estimate{1, 1, HUGE_VAL} : Estimate{0.6, 0.9, 1});
  return {finding};
}

Findings allocation_stall(const Subject& subject) {
  const Stall stall(subject, IdleCause::kAllocation);
  if (!subject.matters(stall.blame.total()) ||
      !(subject.needs_a_cause || recurs(subject, stall.starts)))
    return {};
  Finding finding = finding_from(stall.blame);
  finding.evidence = fmt::format(
      "Memory is allocated or freed between launches, and the GPU idles {}: {}.",
      counted(stall.starts.size(), "time"), stall.calls.describe(subject.trace.strings));
  finding.advice = subject.advice(
      subject.program().uses_memory_pool
          ? "Allocate before the loop and reuse the buffers, or raise the pool's release threshold "
            "(cudaMemPoolAttrReleaseThreshold), so that it keeps its memory."
          : "Allocate before the loop and reuse the buffers, or use a pool (cudaMallocAsync). "
            "cudaFree also waits for the whole GPU.",
      {{Toolchain::kPyTorch,
        "Avoid empty_cache(), keep the shapes fixed, and try "
        "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."},
       {Toolchain::kDirectives,
        "Create the arrays once, in a data region around the loop (acc data, or omp target "
        "data)."}});
  finding.metrics = {{"gaps", stall.starts.size()}};
  std::vector<StringId> names;
  for (const auto& [name, time] : stall.calls.ranked()) names.push_back(name);
  finding.remedy = {"Reusing the buffers",
                    [names](const Node& node, Scenario /*scenario*/, Timing& timing) {
                      if (!node.is_on_host() || !holds(names, node.name)) return;
                      timing.remove();
                      timing.ignored |= bit(replay::EdgeKind::kSync);
                    },
                    subject.elapsed(finding.cost, {0.75, 1, 1})};
  return {finding};
}

}  // namespace gpuprof::analysis::rules
