// GPU operations and CUDA calls, summed by name.

#include "analysis/selection/idle_selection.h"
#include "output/reports/labels.h"
#include "output/reports/registry.h"
#include "output/reports/summary_table.h"

namespace gpuprof::output::reports {
namespace {

template <class Wanted>
Grouped<OpLabel> op_times(const Analysis& analysis, const ReportOptions& options, Wanted wanted) {
  const Trace& trace = analysis.trace();
  Grouped<OpLabel> times;
  for (const OpId id : trace.ops.ids()) {
    if (wanted(trace.ops[id]))
      times.add(label_op(analysis, options, id), trace.ops[id].time.duration());
  }
  return times;
}

Table by_category(const Analysis& analysis, const ReportOptions& options, bool with_calls) {
  enum Category : uint32_t { kKernel, kMemory, kGraph, kApi };
  struct Key {
    Category category;
    OpLabel label;
    bool operator==(const Key&) const = default;
  };
  const Trace& trace = analysis.trace();
  Grouped<Key> times;
  for (const OpId id : trace.ops.ids()) {
    const GpuOp& op = trace.ops[id];
    if (op.kind == OpKind::kGraph) continue;
    times.add({op.is_transfer() ? kMemory : kKernel, label_op(analysis, options, id)},
              op.time.duration());
  }
  if (with_calls) {
    for (const Call& call : trace.calls)
      times.add({kApi, {call.name, kNone<StringId>}},
                analysis::counted_time(trace, call.thread, call.time));
  }
  return time_summary_table(
      std::move(times), "Instances",
      {{"Category", ColumnType::kText, 1}, {"Operation", ColumnType::kSignature}},
      [&trace](const Key& key, Row& row) {
        constexpr std::array kNames = {"CUDA_KERNEL", "MEMORY_OPER", "CUDA_GRAPH", "CUDA_API"};
        row.add(kNames.at(key.category));
        add_label(row, trace, key.label);
      });
}

}  // namespace

Table cuda_gpu_kern_sum(const Analysis& analysis, const ReportOptions& options) {
  return time_summary_table(
      op_times(analysis, options, [](const GpuOp& op) { return op.kind == OpKind::kKernel; }),
      "Instances", {{"Name", ColumnType::kSignature}},
      [&trace = analysis.trace()](OpLabel label, Row& row) { add_label(row, trace, label); });
}

Table cuda_gpu_kern_gb_sum(const Analysis& analysis, const ReportOptions& options) {
  struct Key {
    Dimensions grid;
    Dimensions block;
    OpLabel label;
    bool operator==(const Key&) const = default;
  };
  const Trace& trace = analysis.trace();
  Grouped<Key> times;
  for (const OpId id : trace.ops.ids()) {
    const GpuOp& op = trace.ops[id];
    if (op.kind != OpKind::kKernel) continue;
    const Kernel& kernel = trace.kernels[op.detail];
    times.add({kernel.grid, kernel.block, label_op(analysis, options, id)}, op.time.duration());
  }
  return time_summary_table(
      std::move(times), "Instances",
      {{"GridXYZ"}, {"BlockXYZ", ColumnType::kText, 1}, {"Name", ColumnType::kSignature}},
      [&trace](const Key& key, Row& row) {
        row.add(dimensions_label(key.grid), dimensions_label(key.block));
        add_label(row, trace, key.label);
      });
}

Table cuda_gpu_mem_time_sum(const Analysis& analysis, const ReportOptions& options) {
  return time_summary_table(
      op_times(analysis, options, [](const GpuOp& op) { return op.is_transfer(); }), "Count",
      {{"Operation"}},
      [&trace = analysis.trace()](OpLabel label, Row& row) { add_label(row, trace, label); });
}

Table cuda_gpu_mem_size_sum(const Analysis& analysis, const ReportOptions& /*options*/) {
  const Trace& trace = analysis.trace();
  Grouped<StringId> sizes;
  for (const GpuOp& op : trace.ops) {
    if (op.is_transfer()) sizes.add(op.name, trace.transfers[op.detail].bytes);
  }
  std::vector<Column> columns = {{"Total", ColumnType::kMegabytes}, {"Count", ColumnType::kCount}};
  add_spread_columns(columns, "", ColumnType::kMegabytes);
  columns.push_back({"Operation"});
  return make_table(std::move(columns), std::move(sizes).ranked(),
                    [&trace](const Group<StringId>& group, Row& row) {
                      row.add(group.summary.total, group.summary.count);
                      add_spread(row, group.summary);
                      row.add(trace.strings[group.key]);
                    });
}

Table cuda_gpu_sum(const Analysis& analysis, const ReportOptions& options) {
  return by_category(analysis, options, false);
}

Table cuda_api_gpu_sum(const Analysis& analysis, const ReportOptions& options) {
  return by_category(analysis, options, true);
}

}  // namespace gpuprof::output::reports
