#include "analysis/core/memory_use.h"
#include "output/reports/labels.h"
#include "output/reports/registry.h"

namespace gpuprof::output::reports {

Table gpu_memory(const Analysis& analysis, const ReportOptions& /*options*/) {
  struct MemoryFact {
    GpuId gpu;
    std::string_view memory;
    std::string_view what;
    std::optional<int64_t> bytes;
    std::optional<int64_t> count;
    std::optional<Nanos> time = std::nullopt;
    analysis::RegionId region = analysis::kRootRegion;
  };
  std::vector<MemoryFact> facts;
  std::vector<analysis::MemoryUse> uses = analysis::measure_memory(analysis);
  append(uses, analysis::measure_tensor_memory(analysis));
  for (const analysis::MemoryUse& use : uses) {
    const std::string_view memory = use.is_tensors ? "Tensors" : label(use.kind);
    if (use.allocations > 0) {
      facts.push_back(
          {use.gpu, memory, "peak", use.peak_bytes, std::nullopt, use.peak_time, use.peak_region});
      facts.push_back({use.gpu, memory, "allocated", use.allocated_bytes, use.allocations});
    }
    for (const analysis::MemoryUse::Leftover& leftover : use.leftovers)
      facts.push_back({use.gpu, memory, "never freed", leftover.bytes, leftover.allocations,
                       std::nullopt, leftover.region});
    if (use.earlier_frees > 0)
      facts.push_back(
          {use.gpu, memory, "allocated before the trace", std::nullopt, use.earlier_frees});
  }

  const std::vector<Column> columns = {for_people("GPU"),
                                       for_machines("Device", kId),
                                       {"Memory"},
                                       {"Fact"},
                                       {"Bytes", kBytes},
                                       {"Allocations", kCount, 1},
                                       {"Time", kTimestamp, 2},
                                       {"Region"}};
  Table table =
      make_table(columns, std::move(facts), [&analysis](const MemoryFact& fact, Row& row) {
        if (fact.gpu == kNone<GpuId>) {
          row.add("Host", kMissing);
        } else {
          const Gpu& gpu = analysis.trace().gpus[fact.gpu];
          row.add(gpu_label(gpu), gpu.number);
        }
        row.add(fact.memory, fact.what, fact.bytes, fact.count, fact.time);
        row.add_if(fact.region != analysis::kRootRegion, analysis.regions().path(fact.region));
      });
  if (table.row_count == 0)
    table.note =
        "The trace has no allocations. Record them with gpuprof profile --cuda-memory-usage, or "
        "with torch.profiler's profile_memory=True.";
  return table;
}

}  // namespace gpuprof::output::reports
