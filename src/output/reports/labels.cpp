#include "output/reports/labels.h"

namespace gpuprof::output {

OpLabel label_op(const Analysis& analysis, const ReportOptions& options, OpId id) {
  const Trace& trace = analysis.trace();
  const GpuOp& op = trace.ops[id];
  OpLabel label{op.name, kNone<StringId>};
  if (op.kind != OpKind::kKernel) return label;
  if (options.naming == KernelNaming::kBase) label.name = trace.kernels[op.row].short_name;
  if (options.naming == KernelNaming::kMangled) label.name = trace.kernels[op.row].mangled_name;
  const CallId launch = options.nvtx_name ? analysis.launches()[id] : kNone<CallId>;
  if (launch != kNone<CallId>) {
    const RangeId range =
        analysis.nvtx_index().innermost(trace.calls[launch].thread, trace.calls[launch].time);
    if (range != kNone<RangeId>) label.range = trace.ranges[range].name;
  }
  return label;
}

void add_label(Row& row, const Trace& trace, OpLabel label) {
  if (label.range == kNone<StringId>) return row.add(trace.strings[label.name]);
  row.add(fmt::format("{}/{}", trace.strings[label.range], trace.strings[label.name]));
}

std::string RangeLabel::text(const Trace& trace) const {
  std::string label(trace.strings[domain]);
  return std::move(label.append(1, ':').append(trace.strings[name]));
}

std::string dimensions_label(const Dimensions& size) {
  return fmt::format("{:4} {:4} {:4}", size[0], size[1], size[2]);
}

std::string gpu_label(const Gpu& gpu) {
  return gpu.name.empty() ? fmt::format("GPU {}", gpu.number)
                          : fmt::format("{} ({})", gpu.name, gpu.number);
}

void add_thread(Row& row, const Trace& trace, ThreadId thread) {
  if (thread == kNone<ThreadId>) return row.add_missing(2);
  row.add(known_pid(trace.process_of(thread)), trace.threads[thread].tid);
}

}  // namespace gpuprof::output
