#include "analysis/pytorch/operators.h"
#include "base/text/text.h"
#include "output/reports/registry.h"

namespace gpuprof::output::reports {
namespace {

using analysis::OperatorUse;

std::string note_on_operators(const Analysis& analysis,
                              const std::vector<const OperatorUse*>& uses) {
  if (uses.empty() && analysis.trace().is_selection()) return "The selection has no operators.";
  if (uses.empty())
    return "The trace has no operators. gpuprof profile --pytorch=operators records them, and so "
           "does torch.profiler with record_shapes=True.";
  if (!analysis.has_operator_shapes())
    return "The trace has no shapes, so it gives no rates. Record with --pytorch=operators, or "
           "with "
           "torch.profiler's record_shapes=True.";
  if (analysis.trace().ops.empty()) return "The trace has no GPU work, so it gives no rates.";
  if (analysis.options().selects_kernels)
    return "--kernel and --stream may keep only a part of an operator's work, so there are no "
           "rates.";
  const auto lacks_peak = [](const OperatorUse* use) {
    return use->rated.calls > 0 && use->cost.flops > 0 && !use->bound();
  };
  return std::ranges::any_of(uses, lacks_peak) ? "Where the GPU's peaks are not known, give them "
                                                 "with --peak-tflops and --peak-bandwidth."
                                               : "";
}

void add_rates(Row& row, const OperatorUse& use) {
  const auto time = static_cast<double>(use.rated.time.count());
  // Each is an amount in a nanosecond.
  const auto add_rate = [&](double amount, double factor) {
    row.add_if(amount > 0 && time > 0, factor * amount / time);
  };
  const auto calls = static_cast<double>(use.rated.calls);
  add_rate(use.cost.flops * calls, 1e-3);
  add_rate(use.bytes() * calls, 1);
  add_rate(use.ideal_time(), 100);
  row.add(use.bound());
  add_rate(use.rated.compute_time, 100);
  add_rate(use.rated.memory_time, 100);
}

}  // namespace

Table operators(const Analysis& analysis, const ReportOptions& /*options*/) {
  const bool has_gpu = !analysis.trace().ops.empty();
  std::vector<const OperatorUse*> uses;
  for (const OperatorUse& use : analysis.operators().uses) {
    // Views and wrappers would bury the rest.
    if (!has_gpu || use.gpu_time > Nanos(0) || use.cost.flops > 0) uses.push_back(&use);
  }
  sort_largest_first(uses, [](auto* use) { return std::pair(use->gpu_time, use->host_time); });
  const Audience shapes = shown_if(analysis.has_operator_shapes());
  const Audience rates = shown_if(has_gpu && analysis.has_operator_shapes());
  const std::vector<Column> columns = {{"Name"},
                                       {"Shapes", kText, 0, shapes},
                                       {"Type", kText, 3, shapes},
                                       {"Calls", kCount, 4},
                                       {"GPU Time", kDuration, 0, shown_if(has_gpu)},
                                       {"TFLOP/s", kDecimal, 0, rates},
                                       {"GB/s", kDecimal, 2, rates},
                                       {"Peak (%)", kPercent, 0, rates},
                                       {"Bound", kText, 1, rates},
                                       for_machines("Compute (%)", kPercent),
                                       for_machines("Memory (%)", kPercent),
                                       {"Host Time", kDuration, 0, shown_if(!has_gpu)},
                                       {"FLOPs", kCount, 1, has_gpu ? Audience::kMachines : shapes},
                                       for_machines("Bytes", kBytes),
                                       for_machines("Class")};
  std::string note = note_on_operators(analysis, uses);
  Table table = make_table(columns, std::move(uses), [has_gpu](const OperatorUse* use, Row& row) {
    const auto add_total = [&](double each) {
      const double total = each * static_cast<double>(use->calls);
      // A long run of a large model passes what 64 bits hold.
      total < 0x1p63 ? row.add_if(total > 0, static_cast<int64_t>(total)) : row.add(total);
    };
    row.add(use->name, unless_empty(use->cost.shapes), unless_empty(use->cost.type.name),
            use->calls);
    row.add_if(has_gpu, use->gpu_time);
    add_rates(row, *use);
    row.add(use->host_time);
    add_total(use->cost.flops);
    add_total(use->bytes());
    row.add(unless_empty(label(use->cost.kind)));
  });
  table.note = std::move(note);
  return table;
}

}  // namespace gpuprof::output::reports
