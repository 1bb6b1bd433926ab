#include "model/trace.h"

#include <fmt/format.h>

namespace gpuprof {

OpId Trace::add_kernel(GpuOp op, const Kernel& kernel) {
  op.kind = OpKind::kKernel;
  op.detail = kernels.insert(kernel);
  return ops.add(op);
}

OpId Trace::add_copy(GpuOp op, const Transfer& transfer) {
  op.kind = OpKind::kCopy;
  op.name = strings.intern(copy_operation_name(transfer.kind));
  op.detail = static_cast<uint32_t>(transfers.size());
  transfers.push_back(transfer);
  return ops.add(op);
}

OpId Trace::add_memset(GpuOp op, const Transfer& transfer) {
  op.kind = OpKind::kMemset;
  op.name = strings.intern(kMemsetOperationName);
  op.detail = static_cast<uint32_t>(transfers.size());
  transfers.push_back(transfer);
  return ops.add(op);
}

OpId Trace::add_op_from(const Trace& other, GpuOp op) {
  if (op.kind == OpKind::kKernel) return add_kernel(op, other.kernels[op.detail]);
  if (op.is_transfer())
    transfers.push_back(other.transfers[std::exchange(op.detail, transfers.size())]);
  return ops.add(op);
}

Trace Trace::without_events() const {
  Trace copy;
  copy.strings = strings;
  copy.recordings = recordings;
  copy.processes = processes;
  copy.threads = threads;
  copy.gpus = gpus;
  copy.streams = streams;
  copy.range_details = range_details;
  copy.stacks = stacks;
  copy.idle_times = idle_times;
  copy.has_range_table = has_range_table;
  return copy;
}

std::string_view label(ThreadState state) {
  constexpr std::array<std::string_view, kThreadStateCount> kLabels = {"Running", "Preempted",
                                                                       "Blocked", "Off CPU"};
  return kLabels.at(static_cast<size_t>(state));
}

std::string Diagnostic::text() const {
  return pid ? fmt::format("process {}: {}", *pid, message) : message;
}

void note_impossible_times(Recording& recording, uint64_t count) {
  if (count > 0)
    recording.diagnostics.push_back(
        {Severity::kLoss, "bad-time",
         counted(count, "event") + " with missing or impossible times left out", count});
}

const GpuMetric* Trace::find_metric(GpuId gpu, std::string_view name) const {
  const auto found = std::find_if(
      gpu_metrics.begin(), gpu_metrics.end(),
      [&](const GpuMetric& metric) { return metric.gpu == gpu && strings[metric.name] == name; });
  return found != gpu_metrics.end() ? &*found : nullptr;
}

Interval Trace::event_span() const {
  Interval span = Interval::nothing();
  const auto include = [&span](const auto& events) {
    for (const auto& event : events) span.include(event.time);
  };
  include(calls);
  include(os_calls);
  include(library_calls);
  include(ops);
  include(ranges);
  include(marks);
  // Samples count only in a trace that has nothing else.
  if (span.is_nothing()) {
    include(cpu_samples);
    include(thread_spans);
    for (const GpuMetric& metric : gpu_metrics)
      span.include({metric.samples.front().time, metric.samples.back().time});
  }
  return span.is_nothing() ? Interval{} : span;
}

}  // namespace gpuprof
