#include "analysis/pytorch/flop_utilization.h"

#include <set>

#include "analysis/core/statistics.h"
#include "analysis/pytorch/operators.h"

namespace gpuprof::analysis {
namespace {

/// Of the time in matrix products, the share whose FLOPs are not known.
double percent_unknown(const Analysis& analysis, const Operators& operators, Interval time) {
  const Trace& trace = analysis.trace();
  Nanos known{};
  Nanos unknown{};
  for (const OpId id : trace.ops.ids()) {
    const GpuOp op = trace.ops[id];
    if (!time.contains(op.time)) continue;
    const OperatorId use = operators.of_ops[id];
    const KernelVariant* kernel = analysis.kernels().find(id);
    if (use != kNone<OperatorId> && operators.uses[use].cost.flops > 0) {
      add_to(known, op.time.duration());
    } else if (op.kind == OpKind::kGraph || (kernel != nullptr && kernel->traits->multiplies())) {
      add_to(unknown, op.time.duration());
    }
  }
  for (const OperatorUse& use : operators.uses) {
    if (trace.ops.empty() && multiplies(use.cost.kind))
      add_to(use.cost.flops > 0 ? known : unknown, use.host_time);
  }
  return percent(unknown.count(), saturating_sum(known, unknown).count());
}

}  // namespace

std::optional<FlopUtilization> measure_flop_utilization(const Analysis& analysis, Interval time) {
  const Trace& trace = analysis.trace();
  if (time.start >= time.end || analysis.options().selects_kernels ||
      !analysis.has_operator_shapes())
    return std::nullopt;
  const Operators& operators = analysis.operators();
  FlopUtilization found{.time = time.duration()};
  std::map<std::string_view, double> by_type;
  std::set<GpuId> gpus;
  for (const Operators::Product& product : operators.products) {
    // One that launched nothing ran on the host, or was captured for later.
    if (product.start < time.start || product.start >= time.end ||
        (product.gpu == kNone<GpuId> && !trace.ops.empty()))
      continue;
    const OperatorCost& cost = operators.uses[product.use].cost;
    found.flops += cost.flops;
    by_type[cost.type.name] += cost.flops;
    gpus.insert(product.gpu);
  }
  if (gpus.empty()) return std::nullopt;
  found.gpus = gpus.size();
  found.type = std::ranges::max_element(by_type, {}, [](auto& each) { return each.second; })->first;
  for (const GpuId gpu : gpus) {
    const auto limits = gpu == kNone<GpuId> ? std::nullopt : limits_of(trace.gpus[gpu]);
    const double peak =
        peaks_of(limits ? &*limits : nullptr, found.type, analysis.options().peaks).flops;
    found.peak = peak > 0 ? found.peak + peak / static_cast<double>(gpus.size()) : 0;
    if (peak == 0) break;
  }
  // Then the peak is not that of the type which really ran.
  if (found.percent() > 100) found.peak = 0;
  const double unknown = percent_unknown(analysis, operators, time);
  found.is_lower_bound = unknown > 5;
  return unknown > 50 ? std::nullopt : std::optional(found);
}

}  // namespace gpuprof::analysis
