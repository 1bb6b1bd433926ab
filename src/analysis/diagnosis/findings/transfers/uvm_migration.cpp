#include "analysis/diagnosis/findings/transfers/copies.h"

namespace gpuprof::analysis::rules {
namespace {

/// The driver takes about this long to serve a fault, and the program waits all the while.
constexpr Nanos kFaultService = std::chrono::microseconds(200);

/// What ran during a burst of faults waited for it. Afterwards it waits only for the link.
Remedy prefetching(const Subject& subject, IntervalSet bursts, int64_t bytes) {
  // The host's faults come as it touches the pages, so the gaps between them may be longer.
  static constexpr Estimate kLongestGap = {100'000, 200'000, 1'000'000};
  const Estimate rate = HostLink(subject).rate;
  const auto saved = [&](Scenario scenario) {
    const double moving = 1e9 * static_cast<double>(bytes) / rate[scenario];
    return std::max(0.0, 1 - moving / std::max(length_of(total_length(bursts)), 1.0));
  };
  const Estimate part = {saved(Scenario::kPoor), saved(Scenario::kLikely), saved(Scenario::kGood)};
  return {.action = "Prefetching",
          .edit =
              [&trace = subject.trace, bursts = std::move(bursts), part](
                  const Node& node, Scenario scenario, Timing& timing) {
                const bool migrates = !node.is_on_host() && node.call == kNone<CallId> &&
                                      is_migration(trace, trace.ops[node.op]);
                if (!migrates) return shorten_within(node, bursts, part[scenario], timing);
                timing.duration *= 1 - part[scenario];
                if (timing.lead <= kLongestGap[scenario]) timing.lead *= 1 - part[scenario];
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
                                 subject.program.prefetches
                                     ? "Prefetch the rest of the data too, in both directions"
                                     : "Move the data before it is used with cudaMemPrefetchAsync",
                                 subject.program.advises_memory
                                     ? ""
                                     : " Mark what is only read with cudaMemAdviseSetReadMostly."),
                     {{Toolchain::kDirectives,
                       "Initialise the arrays on the GPU, keep the host from touching them between "
                       "kernels, or use "
                       "data regions in place of managed memory."}});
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
