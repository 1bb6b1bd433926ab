#include "analysis/diagnosis/busy.h"

namespace gpuprof::analysis {

BusyClasses busy_by_class(const Trace& trace, const KernelCatalog& kernels, const GpuAccount& gpu) {
  DenseMap<std::string_view, Nanos> times;
  struct Name {
    std::string_view kind;
    Nanos time{};
  };
  DenseMap<StringId, Name> names;
  Nanos counted_to = Nanos::min();
  for (const OpId id : gpu.ops) {
    const GpuOp op = trace.ops[id];
    if (op.kind == OpKind::kCopy || op.time.end <= counted_to) continue;
    Name& name = names.get(op.name, [&]() -> Name {
      if (op.kind == OpKind::kKernel) return {kernels.find(id)->traits->kind.value_or("other")};
      return {op.kind == OpKind::kMemset ? "memset" : "graph"};
    });
    if (name.kind == "communication") continue;
    add_to(name.time, op.time.end - std::max(counted_to, op.time.start));
    counted_to = op.time.end;
  }
  for (size_t i = 0; i < names.size(); ++i) add_to(times[names.value(i).kind], names.value(i).time);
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
