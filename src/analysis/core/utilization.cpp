#include "analysis/core/utilization.h"

namespace gpuprof::analysis {

Utilization measure_utilization(const Trace& trace, std::span<const OpId> ops) {
  Utilization result;
  DenseMap<StringId, char> communicates;
  // Most are compute, and growing would copy them.
  result.compute.reserve(ops.size());
  result.busy.reserve(ops.size());
  for (const OpId id : ops) {
    const GpuOp& op = trace.ops[id];
    result.span.include(op.time);
    const bool is_communication = communicates.get(op.name, [&] {
      return static_cast<char>(trace.communicates(op.name));
    }) != 0;
    (op.kind == OpKind::kCopy ? result.copy
     : is_communication       ? result.communication
                              : result.compute)
        .push_back(op.time);
  }
  for (IntervalSet* kind : {&result.compute, &result.copy, &result.communication}) {
    *kind = union_of(std::move(*kind));
    result.busy.insert(result.busy.end(), kind->begin(), kind->end());
  }
  result.busy = union_of(std::move(result.busy));
  return result;
}

std::array<Nanos, kBusyKinds.size()> busy_by_kind(const Utilization& use) {
  const Nanos compute = total_length(use.compute);
  const Nanos communication = use.communication.empty()
                                  ? Nanos(0)
                                  : total_length(difference_of(use.communication, use.compute));
  return {compute, communication, total_length(use.busy) - compute - communication};
}

}  // namespace gpuprof::analysis
