#include "analysis/diagnosis/staged_copies.h"

#include "analysis/core/intervals.h"

namespace gpuprof::analysis {

std::vector<StagedCopy> find_staged_copies(const Trace& trace) {
  std::map<std::pair<ProcessId, Correlation>, std::vector<OpId>> legs_by_call;
  for (const OpId id : ops_of(trace, OpKind::kCopy)) {
    const GpuOp& op = trace.ops[id];
    if (op.correlation == Correlation{}) continue;
    const Transfer& copy = trace.transfer(op);
    // A graph launch can own real copies to and from the host, but those name host memory.
    if (crosses_to_or_from_host(copy.kind) && !is_host_memory(copy.source) &&
        !is_host_memory(copy.destination))
      legs_by_call[{trace.process_id(op), op.correlation}].push_back(id);
  }

  std::vector<StagedCopy> copies;
  for (auto& [call, legs] : legs_by_call) {
    StagedCopy staged{kNone<GpuId>, kNone<GpuId>, 0, Interval::nothing(), std::move(legs)};
    for (const OpId id : staged.legs) {
      const GpuOp& op = trace.ops[id];
      const Transfer& copy = trace.transfer(op);
      const bool goes_down =
          copy.kind == CopyKind::kDeviceToHost || copy.kind == CopyKind::kArrayToHost;
      (goes_down ? staged.source : staged.destination) = trace.gpu_of(op);
      if (goes_down) add_to(staged.bytes, copy.bytes);
      staged.time.include(op.time);
    }
    if (staged.source != kNone<GpuId> && staged.destination != kNone<GpuId> &&
        staged.source != staged.destination)
      copies.push_back(std::move(staged));
  }
  return copies;
}

std::vector<OpId> find_mpi_staging(const Trace& trace, const Launches& launches) {
  // Less is a norm or a flag that the host needs anyway.
  constexpr int64_t kLeastMessage = 1024;
  IdVector<ThreadId, std::vector<Interval>> in_mpi(trace.threads.size());
  // By thread and size, the number of copies and of messages.
  std::map<std::pair<ThreadId, int64_t>, std::array<int64_t, 2>> counts;
  for (const LibraryCall& call : trace.library_calls) {
    if (!is_mpi(call.kind)) continue;
    in_mpi[call.thread].push_back(call.time);
    for (const int64_t bytes : {call.details.bytes, call.details.received_bytes}) {
      if (bytes >= kLeastMessage) ++counts[{call.thread, bytes}].back();
    }
  }
  if (counts.empty()) return {};
  for (IntervalSet& times : in_mpi) times = union_of(std::move(times));
  std::vector<OpId> copies;
  for (const OpId id : ops_of(trace, OpKind::kCopy)) {
    const Transfer copy = trace.transfer(trace.ops[id]);
    if (!crosses_to_or_from_host(copy.kind) || launches[id] == kNone<CallId>) continue;
    copies.push_back(id);
    ++counts[{trace.calls[launches[id]].thread, copy.bytes}].front();
  }
  copies = filtered(copies, [&](OpId id) {
    const Call call = trace.calls[launches[id]];
    const int64_t bytes = trace.transfer(trace.ops[id]).bytes;
    // A collective sends and receives in one call, which then has two copies.
    const auto [copied, sent] = counts[{call.thread, bytes}];
    return bytes >= kLeastMessage && (meets(in_mpi[call.thread], call.time) || 3 * sent >= copied);
  });
  // Input that is received and uploaded once would have to reach the GPU anyway.
  constexpr size_t kFewestCopies = 3;
  const auto goes_down = [&](OpId id) {
    return trace.transfer(trace.ops[id]).kind == CopyKind::kDeviceToHost;
  };
  return copies.size() >= kFewestCopies && std::ranges::any_of(copies, goes_down)
             ? copies
             : std::vector<OpId>();
}

}  // namespace gpuprof::analysis
