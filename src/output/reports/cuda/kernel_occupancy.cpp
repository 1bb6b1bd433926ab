#include "analysis/kernels/counter_join.h"
#include "base/text/text.h"
#include "output/reports/labels.h"
#include "output/reports/registry.h"

namespace gpuprof::output::reports {
namespace {

struct OccupancyRow {
  std::string name;
  std::string gpu;
  analysis::LaunchShape shape;
  std::optional<analysis::Occupancy> occupancy;
  const KernelCounters* counters = nullptr;
  size_t count = 0;
  std::optional<Nanos> time = std::nullopt;
};

std::vector<OccupancyRow> occupancy_of_trace(const Analysis& analysis,
                                             const ReportOptions& options) {
  struct Key {
    StringId name;
    /// GPUs of one model share their rows.
    uint32_t model;
    analysis::LaunchShape shape;

    bool operator==(const Key&) const = default;
  };
  const Trace& trace = analysis.trace();
  const auto limits = mapped(trace.gpus, analysis::limits_of);
  const auto models = mapped(trace.gpus, [&](const Gpu& gpu) {
    const auto is_alike = [&](const Gpu& other) {
      return std::tie(other.name, other.sm_count, other.compute_major, other.compute_minor) ==
             std::tie(gpu.name, gpu.sm_count, gpu.compute_major, gpu.compute_minor);
    };
    return static_cast<uint32_t>(find_first(trace.gpus, is_alike) - trace.gpus.data());
  });
  DenseIndex<Key> keys;
  std::vector<OccupancyRow> rows;
  for (const OpId id : ops_of(trace, OpKind::kKernel)) {
    const GpuOp& op = trace.ops[id];
    const Key key{label_op(analysis, options, id).name, models[index_of(trace.gpu_of(op))],
                  analysis::shape_of(trace.kernels[op.row])};
    const size_t index = keys.insert(key);
    if (index == rows.size()) {
      const std::optional<analysis::GpuLimits>& gpu = limits[key.model];
      const auto counters = analysis::counters_of(trace);
      rows.push_back({std::string(trace.strings[key.name]), trace.gpus[trace.gpu_of(op)].name,
                      key.shape, gpu ? analysis::occupancy_of(key.shape, *gpu) : std::nullopt,
                      find_first(counters, [&](const KernelCounters& one) {
                        const analysis::LaunchShape shape = analysis::shape_of(one);
                        return one.kernel == trace.strings[op.name] &&
                               shape.blocks == key.shape.blocks &&
                               shape.threads == key.shape.threads;
                      })});
    }
    ++rows[index].count;
    rows[index].time = saturating_sum(rows[index].time.value_or(Nanos()), op.time.duration());
  }
  sort_largest_first(rows, [](const OccupancyRow& row) { return row.time; });
  return rows;
}

std::string note_on_occupancy(const std::vector<OccupancyRow>& rows) {
  size_t unknown = 0;
  size_t disputed = 0;
  for (const OccupancyRow& row : rows) {
    if (!row.occupancy) ++unknown;
    if (!row.occupancy || row.counters == nullptr) continue;
    const double ours = 100 * row.occupancy->fraction;
    const auto theirs = row.counters->find("sm__maximum_warps_per_active_cycle_pct");
    if (std::abs(theirs.value_or(ours) - ours) > 0.6) ++disputed;
  }
  std::string note;
  if (unknown > 0)
    note = fmt::format(
        "No occupancy for {}: the file lacks the launch's registers or the limits "
        "of an NVIDIA GPU. ",
        counted(unknown, "row"));
  if (disputed > 0)
    note += fmt::format(
        "ncu has another theoretical occupancy for {}: it also sees clusters, "
        "barriers and a preferred shared memory carve-out.",
        counted(disputed, "row"));
  return std::string(trim(note));
}

}  // namespace

Table occupancy(const Analysis& analysis, const ReportOptions& options) {
  const Trace& trace = analysis.trace();
  std::vector<OccupancyRow> rows = occupancy_of_trace(analysis, options);
  const bool is_alone = analysis::has_only_counters(trace);
  for (const KernelCounters& one : analysis::counters_of(trace)) {
    if (is_alone)
      rows.push_back({analysis::measured_name(one), one.gpu.name, analysis::shape_of(one),
                      analysis::occupancy_of(one), &one, one.launches});
  }
  const bool has_models =
      std::ranges::any_of(rows, [&](auto& row) { return row.gpu != rows[0].gpu; });
  const std::vector<Column> columns = {
      {"Total Time", kDuration, 1, shown_if(!is_alone)},
      {"Instances", kCount, 6},
      {"Occupancy (%)", kPercent},
      {"Achieved (%)", kPercent, 2, shown_if(!analysis::counters_of(trace).empty())},
      {"Limiter", kText},
      {"Waves", kRatio},
      {"Blocks", kCount, 5},
      {"Threads", kCount, 3},
      {"Registers", kCount, 4},
      {"Shared Memory", kBytes, 7},
      for_machines("Blocks/SM", kCount),
      for_machines("Warps/SM", kCount),
      {"GPU", kText, 8, shown_if(has_models)},
      {"Name", kSignature}};
  std::string note = note_on_occupancy(rows);
  Table table = make_table(columns, std::move(rows), [](const OccupancyRow& item, Row& row) {
    const bool is_known = item.occupancy.has_value();
    const analysis::Occupancy found = item.occupancy.value_or(analysis::Occupancy());
    row.add(item.time, item.count);
    row.add_if(is_known, 100 * found.fraction);
    row.add(item.counters != nullptr
                ? item.counters->find("sm__warps_active.avg.pct_of_peak_sustained_active")
                : std::nullopt);
    row.add_if(is_known, label(found.limiter));
    row.add_if(found.waves > 0, found.waves);
    for (const int64_t size : {item.shape.blocks, item.shape.threads, item.shape.registers})
      row.add_if(size > 0, size);
    row.add_if(item.shape.registers > 0, item.shape.shared_bytes);
    row.add_if(is_known, found.blocks_per_sm);
    row.add_if(is_known, found.warps_per_sm);
    row.add(unless_empty(item.gpu), item.name);
  });
  table.note = std::move(note);
  return table;
}

}  // namespace gpuprof::output::reports
