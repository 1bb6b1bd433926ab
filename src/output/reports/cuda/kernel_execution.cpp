// Each kernel's launch call (A), its wait in the queue (Q), its run (K), and all three (T).

#include "output/reports/labels.h"
#include "output/reports/registry.h"
#include "output/reports/summary_table.h"

namespace gpuprof::output::reports {
namespace {

struct Execution {
  Execution(const Call& launch, const GpuOp& kernel)
      : total(std::max(launch.time.end, kernel.time.end) - launch.time.start) {
    if (kernel.time.start >= launch.time.end) queue = kernel.time.start - launch.time.end;
  }

  Nanos total;
  /// Absent if the kernel started before the call returned.
  std::optional<Nanos> queue;
};

std::vector<OpId> launched_kernels(const Trace& trace, const Launches& launches) {
  return filtered(ops_of(trace, OpKind::kKernel),
                  [&](OpId id) { return launches[id] != kNone<CallId>; });
}

}  // namespace

Table cuda_kern_exec_sum(const Analysis& analysis, const ReportOptions& options) {
  struct Key {
    ThreadId thread;
    uint32_t device;
    StringId call;
    OpLabel kernel;
  };
  enum Phase { kTotal, kApi, kQueue, kKernel, kPhaseCount };
  struct Item {
    Key key;
    std::array<analysis::Summary, kPhaseCount> phases;
  };

  const Trace& trace = analysis.trace();
  const Launches& launches = analysis.launches();
  DenseIndex<Key> keys;
  std::array<analysis::Samples, kPhaseCount> samples;
  for (const OpId id : launched_kernels(trace, launches)) {
    const GpuOp& op = trace.ops[id];
    const Call& call = trace.calls[launches[id]];
    const uint32_t group = keys.insert(
        {call.thread, trace.streams[op.stream].device, call.name, label_op(analysis, options, id)});
    const Execution execution(call, op);
    samples[kTotal].add(group, execution.total.count());
    samples[kApi].add(group, call.time.duration().count());
    if (execution.queue) samples[kQueue].add(group, execution.queue->count());
    samples[kKernel].add(group, op.time.duration().count());
  }

  std::vector<Item> items = mapped(keys.keys(), [](const Key& key) { return Item{key, {}}; });
  for (size_t phase = 0; phase < kPhaseCount; ++phase) {
    const std::vector<analysis::Summary> summaries = samples.at(phase).summaries(items.size());
    for (size_t i = 0; i < items.size(); ++i) items[i].phases.at(phase) = summaries[i];
  }
  sort_largest_first(items, [](auto& item) { return item.phases[kTotal].mean; });

  std::vector<Column> columns = {{"PID", kId, 1},
                                 {"TID", kId, 1},
                                 {"DevId", kId, 1},
                                 {"Count", kCount},
                                 {"QCount", kCount, 2}};
  for (const char* prefix : {"T", "A", "Q", "K"}) add_spread_columns(columns, prefix, kDuration);
  append(columns, {{"API Name", kText, 1}, {"Kernel Name", kSignature}});
  return make_table(columns, std::move(items), [&trace](const Item& item, Row& row) {
    add_thread(row, trace, item.key.thread);
    row.add(item.key.device, item.phases[kTotal].count, item.phases[kQueue].count);
    for (const analysis::Summary& phase : item.phases) add_spread(row, phase);
    row.add(trace.strings[item.key.call]);
    add_label(row, trace, item.key.kernel);
  });
}

Table cuda_kern_exec_trace(const Analysis& analysis, const ReportOptions& options) {
  const Trace& trace = analysis.trace();
  const Launches& launches = analysis.launches();
  std::vector<OpId> kernels = launched_kernels(trace, launches);
  sort_by(kernels, [&](OpId id) { return trace.calls[launches[id]].time.start; });
  const std::vector<Column> columns = {{"API Start", kTimestamp},
                                       {"API Dur", kDuration},
                                       {"Queue Start", kTimestamp, 6},
                                       {"Queue Dur", kDuration},
                                       {"Kernel Start", kTimestamp, 1},
                                       {"Kernel Dur", kDuration},
                                       {"Total Dur", kDuration, 1},
                                       {"PID", kId, 3},
                                       {"TID", kId, 3},
                                       {"DevId", kId, 2},
                                       {"API Function", kText, 4},
                                       {"GridXYZ", kText, 5},
                                       {"BlockXYZ", kText, 5},
                                       {"Kernel Name", kSignature}};
  return make_table(columns, std::move(kernels),
                    [&analysis, &trace, &launches, options](OpId id, Row& row) {
                      const GpuOp& op = trace.ops[id];
                      const Call& call = trace.calls[launches[id]];
                      const Kernel& kernel = trace.kernels[op.row];
                      const Execution execution(call, op);
                      row.add(call.time.start, call.time.duration(),
                              execution.queue ? std::optional(call.time.end) : std::nullopt,
                              execution.queue, op.time.start, op.time.duration(), execution.total);
                      add_thread(row, trace, call.thread);
                      row.add(trace.streams[op.stream].device, trace.strings[call.name],
                              dimensions_label(kernel.grid), dimensions_label(kernel.block));
                      add_label(row, trace, label_op(analysis, options, id));
                    });
}

}  // namespace gpuprof::output::reports
