#include "analysis/diagnosis/staged_copies.h"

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

}  // namespace gpuprof::analysis
