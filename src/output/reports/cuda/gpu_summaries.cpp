// GPU operations and CUDA calls, summed by name.

#include "output/reports/labels.h"
#include "output/reports/registry.h"
#include "output/reports/summary_table.h"

namespace gpuprof::output::reports {
namespace {

/// Calls `add(kind, label, time, values...)` for each operation of `kinds`, with its values of
/// the kernel's `fields`.
template <class Add, class... Fields>
void for_each_op(Reader& reader, const ReportOptions& options, std::initializer_list<OpKind> kinds,
                 Add add, Fields... fields) {
  const Trace& trace = reader.trace();
  // In memory they are one list, whose order settles ties.
  if (trace.parts.includes(options.parts)) {
    const Analysis analysis(trace);
    for (const OpId id : trace.ops.ids()) {
      const GpuOp op = trace.ops[id];
      if (holds(kinds, op.kind))
        add(op.kind, label_op(analysis, options, id), op.time.duration(),
            trace.table(kKernel).get(fields, op.row)...);
    }
    return;
  }
  for (const OpKind kind : kinds) {
    const size_t name =
        kind != OpKind::kKernel || options.naming == KernelNaming::kDemangled
            ? kind_of(kind).find(Role::kString)
            : kKernel.find(options.naming == KernelNaming::kBase ? "shortName" : "mangledName");
    const auto add_row = [&](Nanos time, int64_t id, auto... values) {
      add(kind, OpLabel{id_at<StringId>(id), kNone<StringId>}, time, values...);
    };
    for_each_time(reader, kind_of(kind), add_row, name, fields...);
  }
}

Table by_name(Reader& reader, const ReportOptions& options, std::initializer_list<OpKind> kinds,
              std::string count_name, const Column& name) {
  Grouped<OpLabel> times;
  for_each_op(reader, options, kinds,
              [&](OpKind /*kind*/, OpLabel label, Nanos time) { times.add(label, time); });
  return time_summary_table(
      std::move(times), options, std::move(count_name), {name},
      [&trace = reader.trace()](OpLabel label, Row& row) { add_label(row, trace, label); });
}

Table by_category(Reader& reader, const ReportOptions& options, bool with_calls) {
  enum Category : uint32_t { kKernels, kMemory, kApi };
  struct Key {
    Category category;
    OpLabel label;
  };
  Grouped<Key> times;
  for_each_op(reader, options, {OpKind::kKernel, OpKind::kCopy, OpKind::kMemset},
              [&](OpKind kind, OpLabel label, Nanos time) {
                times.add({kind == OpKind::kKernel ? kKernels : kMemory, label}, time);
              });
  const auto add_call = [&](Nanos time, int64_t name) {
    times.add({kApi, {id_at<StringId>(name), kNone<StringId>}}, time);
  };
  if (with_calls) for_each_time(reader, kCudaCall, add_call, kCudaCall.find(Role::kString));
  return time_summary_table(std::move(times), options, "Instances",
                            {{"Category", kText, 1}, {"Operation", kSignature}},
                            [&trace = reader.trace()](const Key& key, Row& row) {
                              row.add(key.category == kKernels  ? "CUDA_KERNEL"
                                      : key.category == kMemory ? "MEMORY_OPER"
                                                                : "CUDA_API");
                              add_label(row, trace, key.label);
                            });
}

}  // namespace

Table cuda_gpu_kern_sum(Reader& reader, const ReportOptions& options) {
  return by_name(reader, options, {OpKind::kKernel}, "Instances", {"Name", kSignature});
}

Table cuda_gpu_kern_gb_sum(Reader& reader, const ReportOptions& options) {
  struct Key {
    Dimensions grid;
    Dimensions block;
    OpLabel label;
  };
  Grouped<Key> times;
  const auto add = [&](OpKind /*kind*/, OpLabel label, Nanos time, uint32_t x, uint32_t y,
                       uint32_t z, auto... block) {
    times.add({{x, y, z}, {static_cast<uint32_t>(block)...}, label}, time);
  };
  constexpr size_t kGrid = kKernel.find("gridX");
  constexpr size_t kBlock = kKernel.find("blockX");
  for_each_op(reader, options, {OpKind::kKernel}, add, kGrid, kGrid + 1, kGrid + 2, kBlock,
              kBlock + 1, kBlock + 2);
  return time_summary_table(std::move(times), options, "Instances",
                            {{"GridXYZ"}, {"BlockXYZ", kText, 1}, {"Name", kSignature}},
                            [&trace = reader.trace()](const Key& key, Row& row) {
                              row.add(dimensions_label(key.grid), dimensions_label(key.block));
                              add_label(row, trace, key.label);
                            });
}

Table cuda_gpu_mem_time_sum(Reader& reader, const ReportOptions& options) {
  return by_name(reader, options, {OpKind::kCopy, OpKind::kMemset}, "Count", {"Operation"});
}

Table cuda_gpu_mem_size_sum(Reader& reader, const ReportOptions& options) {
  const Trace& trace = reader.trace();
  Grouped<StringId> sizes;
  const auto add = [&](Nanos /*time*/, int64_t name, int64_t bytes) {
    sizes.add(id_at<StringId>(name), bytes);
  };
  for (const Kind* kind : {&kCopy, &kMemset})
    for_each_time(reader, *kind, add, kind->find(Role::kString), kind->find("bytes"));
  std::vector<Column> columns = {{"Total", kMegabytes}, {"Count", kCount}};
  add_spread_columns(columns, "", kMegabytes);
  columns.push_back({"Operation"});
  return table_of_groups(columns, std::move(sizes).ranked(options.keeps_values),
                         [&trace](const Group<StringId>& group, Row& row) {
                           row.add(group.summary.total, group.summary.count);
                           add_spread(row, group.summary);
                           row.add(trace.strings[group.key]);
                         });
}

Table cuda_gpu_sum(Reader& reader, const ReportOptions& options) {
  return by_category(reader, options, false);
}

Table cuda_api_gpu_sum(Reader& reader, const ReportOptions& options) {
  return by_category(reader, options, true);
}

}  // namespace gpuprof::output::reports
