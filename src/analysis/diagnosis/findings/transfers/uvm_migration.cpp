#include "analysis/diagnosis/findings/transfers/copies.h"

namespace gpuprof::analysis::rules {
namespace {

/// The driver takes about this long to serve a fault, and the program waits all the while.
constexpr Nanos kFaultService = std::chrono::microseconds(200);

/// For each kernel, its shortest launch that met no burst, or else zero.
IdVector<VariantId, Nanos> undisturbed_times(const Subject& subject, const IntervalSet& bursts) {
  IdVector<VariantId, Nanos> times(subject.kernels.variants().size());
  for (const OpId op : ops_of(subject.trace, OpKind::kKernel)) {
    const Interval time = subject.trace.ops[op].time;
    Nanos& shortest = times[subject.kernels.id_of(op)];
    if (!meets(bursts, time) && (shortest == Nanos(0) || time.duration() < shortest))
      shortest = time.duration();
  }
  return times;
}

/// What ran during a burst of faults waited for it. Afterwards it waits only for the link.
Remedy prefetching(const Subject& subject, IntervalSet bursts, int64_t bytes) {
  // The host's faults come as it touches the pages, so the gaps between them may be longer.
  static constexpr Estimate kLongestGap = {100'000, 200'000, 1'000'000};
  const Estimate rate = HostLink(subject).rate;
  const auto moving = [&](Scenario scenario) {
    return std::min(1.0, 1e9 * static_cast<double>(bytes) / rate[scenario] /
                             std::max(length_of(total_length(bursts)), 1.0));
  };
  const Estimate left = {moving(Scenario::kPoor), moving(Scenario::kLikely),
                         moving(Scenario::kGood)};
  auto undisturbed = undisturbed_times(subject, bursts);
  return {.action = "Prefetching",
          .edit =
              [&subject, bursts = std::move(bursts), undisturbed = std::move(undisturbed), rate,
               left](const Node& node, Scenario scenario, Timing& timing) {
                const Trace& trace = subject.trace;
                if (node.kind == NodeKind::kOp && node.call == kNone<CallId> &&
                    is_migration(trace, trace.ops[node.op])) {
                  const auto size = static_cast<double>(trace.transfer(trace.ops[node.op]).bytes);
                  timing.duration = std::min(timing.duration, 1e9 * size / rate[scenario]);
                  if (timing.lead <= kLongestGap[scenario]) timing.lead = 0;
                  return;
                }
                shorten_within(node, bursts, 1 - left[scenario], timing);
                if (!node.is_kernel() || scenario == Scenario::kPoor) return;
                const Nanos stalled = overlap(bursts, node.time);
                const Nanos alone = undisturbed[subject.kernels.id_of(node.op)];
                if (stalled > Nanos(0) && alone > Nanos(0))
                  timing.duration = std::min(
                      timing.duration, length_of(alone) + left[scenario] * length_of(stalled));
              },
          .applies_throughout = true};
}

}  // namespace

Findings uvm_migration(const Subject& subject) {
  const Trace& trace = subject.trace;
  Blame blame(subject.regions);
  int64_t migrations = 0;
  int64_t faults = 0;
  int64_t speculative = 0;
  int64_t evictions = 0;
  int64_t bytes = 0;
  std::vector<Interval> bursts;
  const auto add_burst = [&](RegionId region, Interval time) {
    blame.add(region, time);
    bursts.push_back(time);
  };
  for (const GpuAccount& gpu : subject.gpus) {
    Interval burst = Interval::nothing();
    // A migration has no launch, so its place is that of the kernel before it.
    RegionId latest = kRootRegion;
    RegionId region = kRootRegion;
    for (const OpId id : gpu.ops) {
      const GpuOp& op = trace.ops[id];
      if (!op.is_transfer()) latest = subject.regions.op_regions[id];
      if (!is_migration(trace, op)) continue;
      const Transfer& copy = trace.transfer(op);
      if (copy.cause == MigrationCause::kUserPrefetch) continue;
      ++migrations;
      faults += copy.cause == MigrationCause::kPageFault ? 1 : 0;
      speculative += copy.cause == MigrationCause::kSpeculative ? 1 : 0;
      evictions += copy.cause == MigrationCause::kEviction ? 1 : 0;
      add_to(bytes, copy.bytes);
      if (!burst.is_nothing() && op.time.start - burst.end > kFaultService)
        add_burst(region, std::exchange(burst, Interval::nothing()));
      if (burst.is_nothing()) region = latest;
      burst.include(op.time);
    }
    if (!burst.is_nothing()) add_burst(region, burst);
  }
  if (!Subject::matters(blame.total(), subject.span)) return {};

  Finding finding = finding_from(blame);
  finding.evidence = fmt::format(
      "Unified memory moves on demand: {} of {} in all, {} from page faults and {} speculative{}.",
      counted(migrations, "migration"), human_bytes(bytes), with_separators(faults),
      with_separators(speculative),
      evictions > 0 ? fmt::format(", and {}", counted(evictions, "eviction")) : "");
  finding.advice =
      subject.advice(fmt::format("{}, and initialise it on the GPU.{}",
                                 subject.program().prefetches
                                     ? "Prefetch the rest of the data too, in both directions"
                                     : "Move the data before it is used with cudaMemPrefetchAsync",
                                 subject.program().advises_memory
                                     ? ""
                                     : " Mark what is only read with cudaMemAdviseSetReadMostly."),
                     {{Toolchain::kDirectives,
                       "Initialise the arrays on the GPU, keep the host from touching them between "
                       "kernels, or use data regions in place of managed memory."}});
  finding.remedy = prefetching(subject, union_of(std::move(bursts)), bytes);
  if (evictions > 0)
    finding.advice += " The evictions mean that the data does not fit: work on it in parts.";
  finding.metrics = {{"migrations", migrations},
                     {"from_faults", faults},
                     {"speculative", speculative},
                     {"evictions", evictions},
                     {"bytes", bytes}};
  return {finding};
}

}  // namespace gpuprof::analysis::rules
