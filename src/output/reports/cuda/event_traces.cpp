// A row for every GPU operation or CUDA call.

#include "output/reports/labels.h"
#include "output/reports/registry.h"

namespace gpuprof::output::reports {
namespace {

void add_kernel_cells(Row& row, const Kernel& kernel) {
  for (const Dimensions& size : {kernel.grid, kernel.block}) row.add(size[0], size[1], size[2]);
  row.add(kernel.registers, kernel.static_shared_bytes, kernel.dynamic_shared_bytes);
  row.add_missing(4);
}

void add_transfer_cells(Row& row, const GpuOp& op, const Transfer& transfer) {
  row.add_missing(9);
  // nsys divides a second by the duration in whole numbers first.
  const int64_t nanoseconds = op.time.duration().count();
  const int64_t per_second = nanoseconds == 0 ? 0 : 1'000'000'000 / nanoseconds;
  row.add(transfer.bytes);
  row.add_if(nanoseconds != 0,
             static_cast<double>(transfer.bytes) * static_cast<double>(per_second));
  op.kind == OpKind::kMemset ? row.add(label(transfer.destination), kMissing)
                             : row.add(label(transfer.source), label(transfer.destination));
}

}  // namespace

Table cuda_gpu_trace(const Analysis& analysis, const ReportOptions& options) {
  const Trace& trace = analysis.trace();
  std::vector<OpId> ops = ops_by_start(trace);
  std::erase_if(ops, [&](OpId id) { return trace.ops[id].kind == OpKind::kGraph; });
  const std::vector<Column> columns = {{"Start", kTimestamp},      {"Duration", kDuration},
                                       {"CorrId", kId, 6},         {"GrdX", kId, 2},
                                       {"GrdY", kId, 4},           {"GrdZ", kId, 4},
                                       {"BlkX", kId, 2},           {"BlkY", kId, 4},
                                       {"BlkZ", kId, 4},           {"Reg/Trd", kId, 5},
                                       {"StcSMem", kMegabytes, 7}, {"DymSMem", kMegabytes, 7},
                                       {"Bytes", kMegabytes, 1},   {"Throughput", kRate, 3},
                                       {"SrcMemKd", kText, 5},     {"DstMemKd", kText, 5},
                                       {"Device", kText, 8},       {"Ctx", kId, 8},
                                       {"GreenCtx", kId, 9},       {"Strm", kId},
                                       {"Name", kSignature}};
  return make_table(columns, std::move(ops), [&analysis, &trace, options](OpId id, Row& row) {
    const GpuOp& op = trace.ops[id];
    const Stream& stream = trace.streams[op.stream];
    row.add(op.time.start, op.time.duration(), static_cast<uint64_t>(op.correlation));
    op.is_transfer() ? add_transfer_cells(row, op, trace.transfer(op))
                     : add_kernel_cells(row, trace.kernels[op.row]);
    row.add(gpu_label(trace.gpus[stream.gpu]));
    for (const uint32_t id : {stream.context, stream.green_context}) row.add_if(id != 0, id);
    row.add_if(!is_migration(trace, op), stream.number);
    add_label(row, trace, label_op(analysis, options, id));
  });
}

Table cuda_api_trace(const Analysis& analysis, const ReportOptions& /*options*/) {
  const Trace& trace = analysis.trace();
  auto calls =
      ids_by<CallId>(trace.calls.size(), [&](CallId id) { return trace.calls[id].time.start; });
  const std::vector<Column> columns = {
      {"Start", kTimestamp}, {"Duration", kDuration}, {"Name"},
      {"Result", kId, 1},    {"CorrID", kId, 3},      {"Pid", kId, 2},
      {"Tid", kId},          {"T-Pri", kId, 5},       {"Thread Name", kText, 4}};
  return make_table(columns, std::move(calls), [&trace](CallId id, Row& row) {
    const Call& call = trace.calls[id];
    const Thread& thread = trace.threads[call.thread];
    row.add(call.time.start, call.time.duration(), trace.strings[call.name], call.result,
            static_cast<uint64_t>(call.correlation));
    add_thread(row, trace, call.thread);
    row.add(thread.priority, trace.strings[thread.name]);
  });
}

}  // namespace gpuprof::output::reports
