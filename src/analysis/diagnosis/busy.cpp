#include "analysis/diagnosis/busy.h"

namespace gpuprof::analysis {

BusyClasses busy_by_class(const Trace& trace, const KernelCatalog& kernels, const GpuAccount& gpu) {
  DenseMap<std::string_view, Nanos> times;
  Nanos counted_to = Nanos::min();
  for (const OpId id : gpu.ops) {
    const GpuOp op = trace.ops[id];
    if (op.kind == OpKind::kCopy || op.time.end <= counted_to) continue;
    const std::string_view name = op.kind == OpKind::kMemset ? "memset"
                                  : op.kind == OpKind::kGraph
                                      ? "graph"
                                      : kernels.find(id)->traits->kind.value_or("other");
    if (name == "communication") continue;
    add_to(times[name], op.time.end - std::max(counted_to, op.time.start));
    counted_to = op.time.end;
  }
  const auto kinds = busy_by_kind(gpu.use);
  for (size_t i = 1; i < kinds.size(); ++i) times[kBusyKinds.at(i)] = kinds.at(i);
  BusyClasses classes;
  for (size_t i = 0; i < times.size(); ++i) {
    if (times.value(i) > Nanos(0)) classes.emplace_back(times.key(i), times.value(i));
  }
  sort_largest_first(classes, [](const auto& each) { return each.second; });
  return classes;
}

}  // namespace gpuprof::analysis
