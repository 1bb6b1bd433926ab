
#include "analysis/core/statistics.h"
#include "output/reports/labels.h"
#include "output/reports/registry.h"

namespace gpuprof::output::reports {

Table kernel_percentiles(const Analysis& analysis, const ReportOptions& options) {
  struct Item {
    OpLabel label;
    analysis::Summary summary;
    std::array<double, 4> tail;
  };
  const Trace& trace = analysis.trace();
  DenseIndex<OpLabel> labels;
  analysis::Samples samples;
  for (const OpId id : ops_of(trace, OpKind::kKernel))
    samples.add(labels.insert(label_op(analysis, options, id)),
                trace.ops[id].time.duration().count());
  std::vector<Item> items;
  for (const std::span<int64_t> times : samples.by_group()) {
    items.push_back({labels[items.size()],
                     analysis::summarize(times),
                     {analysis::quantile(times, 0.9), analysis::quantile(times, 0.95),
                      analysis::quantile(times, 0.99), analysis::quantile(times, 0.999)}});
  }
  sort_largest_first(items, [](auto& item) { return item.summary.total; });
  const std::vector<Column> columns = {{"Total Time", kDuration, 2}, {"Instances", kCount},
                                       {"Min", kDuration, 3},        {"P50", kDuration},
                                       {"P90", kDuration},           {"P95", kDuration, 4},
                                       {"P99", kDuration},           {"P99.9", kDuration, 5},
                                       {"Max", kDuration, 1},        {"Name", kSignature}};
  return make_table(columns, std::move(items), [&trace](const Item& item, Row& row) {
    row.add(item.summary.total, item.summary.count, item.summary.min, item.summary.median);
    for (const double time : item.tail) row.add(time);
    row.add(item.summary.max);
    add_label(row, trace, item.label);
  });
}

}  // namespace gpuprof::output::reports
