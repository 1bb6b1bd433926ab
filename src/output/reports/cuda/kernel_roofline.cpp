#include "analysis/kernels/counter_join.h"
#include "analysis/kernels/kernel_limit.h"
#include "analysis/kernels/roofline.h"
#include "base/text/text.h"
#include "output/reports/registry.h"

namespace gpuprof::output::reports {
namespace {

struct RooflineRow {
  const KernelCounters* counters;
  analysis::Roofline roofline;
};

std::string note_on_roofline(const Trace& trace, const std::vector<RooflineRow>& rows) {
  if (analysis::counters_of(trace).empty())
    return "A roofline needs Nsight Compute's counters. Collect them with gpuprof counters TRACE, "
           "and add --counters FILE.";
  if (rows.empty()) return "No kernel of the selection has counters.";
  std::vector<std::string> notes;
  if (std::ranges::any_of(rows, [](auto& row) { return row.roofline.flops_per_second == 0; }))
    notes.emplace_back(
        "A kernel with no floating-point operations, such as an integer kernel, has no place on a "
        "roofline.");
  if (std::ranges::any_of(
          rows, [](auto& row) { return !row.roofline.flops_per_second || !row.roofline.bound(); }))
    notes.emplace_back(
        "For what is missing, collect with ncu --set full or gpuprof counters, and give the "
        ".ncu-rep or the CSV of --page raw.");
  return join(notes, " ");
}

}  // namespace

Table roofline(const Analysis& analysis, const ReportOptions& /*options*/) {
  const Trace& trace = analysis.trace();
  std::map<std::optional<std::string_view>, Nanos> times;
  for (const GpuOp& op : trace.ops) {
    if (op.kind == OpKind::kKernel && trace.kernel_counters)
      add_to(times[trace.strings[op.name]], op.time.duration());
  }
  std::vector<RooflineRow> rows;
  for (const KernelCounters& counters : analysis::counters_of(trace)) {
    // A selection or a rank may lack a kernel that the whole trace has.
    if (counters.kernel ? times.contains(counters.kernel) : !trace.is_selection())
      rows.push_back({&counters, analysis::roofline_of(counters)});
  }
  sort_largest_first(rows, [&](auto& row) { return value_or(times, row.counters->kernel); });
  const auto any = [&](auto test) { return shown_if(std::ranges::any_of(rows, test)); };
  const std::vector<Column> columns = {
      {"Duration", kDuration, 1},
      for_machines("Instances", kCount),
      {"FLOP/Byte", kRatio},
      {"GFLOP/s", kDecimal},
      {"Compute (%)", kPercent},
      {"Memory (%)", kPercent},
      {"Bound", kText},
      for_machines("Limit"),
      {"Precision", kText, 3, any([](auto& row) { return !row.roofline.precision.empty(); })},
      for_machines("Peak GFLOP/s", kDecimal),
      {"GB/s", kDecimal, 4},
      for_machines("Peak GB/s", kDecimal),
      {"Blocks", kCount, 5},
      for_machines("Threads", kCount),
      {"GPU", kText, 6,
       any([&](auto& row) { return row.counters->gpu.name != rows[0].counters->gpu.name; })},
      {"Note", kText, 2, any([](auto& row) { return !row.roofline.note.empty(); })},
      {"Name", kSignature}};
  std::string note = note_on_roofline(trace, rows);
  Table table = make_table(columns, std::move(rows), [](const RooflineRow& item, Row& row) {
    const auto scaled = [](std::optional<double> value, double by) {
      return value ? std::optional(*value * by) : std::nullopt;
    };
    const KernelCounters& counters = *item.counters;
    const analysis::Roofline& point = item.roofline;
    const auto limit = analysis::limit_of(counters);
    const analysis::LaunchShape shape = analysis::shape_of(counters);
    row.add(scaled(counters.seconds(), 1e9), counters.launches, point.flops_per_byte(),
            scaled(point.flops_per_second, 1e-9), point.compute_percent, point.memory_percent,
            point.bound(), limit ? std::optional(label(limit->bound)) : std::nullopt,
            unless_empty(point.precision), scaled(point.peak_flops_per_second, 1e-9),
            scaled(point.bytes_per_second, 1e-9), scaled(point.peak_bytes_per_second, 1e-9));
    row.add_if(shape.blocks > 0, shape.blocks);
    row.add_if(shape.threads > 0, shape.threads);
    row.add(unless_empty(counters.gpu.name), unless_empty(point.note),
            analysis::measured_name(counters));
  });
  table.note = std::move(note);
  return table;
}

}  // namespace gpuprof::output::reports
