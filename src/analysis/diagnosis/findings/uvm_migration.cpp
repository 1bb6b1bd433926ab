#include "analysis/diagnosis/findings/rules.h"

namespace gpuprof::analysis::rules {

Findings uvm_migration(const Subject& subject) {
  // The driver takes about this long to serve a fault, and the program waits all the while.
  constexpr Nanos kFaultService = std::chrono::microseconds(200);
  const Trace& trace = subject.trace;
  Blame blame(subject.regions);
  int64_t migrations = 0;
  int64_t faults = 0;
  int64_t speculative = 0;
  int64_t evictions = 0;
  int64_t bytes = 0;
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
        blame.add(region, std::exchange(burst, Interval::nothing()));
      if (burst.is_nothing()) region = latest;
      burst.include(op.time);
    }
    if (!burst.is_nothing()) blame.add(region, burst);
  }
  if (!Subject::matters(blame.total(), subject.span)) return {};

  Finding finding = finding_from(blame);
  finding.evidence = fmt::format(
      "Unified memory moves on demand: {} of {} in all, {} from page faults and {} speculative{}.",
      counted(migrations, "migration"), human_bytes(bytes), with_separators(faults),
      with_separators(speculative),
      evictions > 0 ? fmt::format(", and {}", counted(evictions, "eviction")) : "");
  finding.advice =
      "Move the data before it is used with cudaMemPrefetchAsync, initialise it on the GPU, and "
      "mark what is only read with cudaMemAdviseSetReadMostly.";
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
