// The spread of kernels' and ranges' durations.

#include "analysis/core/statistics.h"
#include "analysis/pytorch/range_names.h"
#include "model/names/names.h"
#include "output/reports/labels.h"
#include "output/reports/registry.h"
#include "output/reports/summary_table.h"

namespace gpuprof::output::reports {
namespace {

/// `add_name(group, row)` fills the last column.
Table percentile_table(analysis::Samples samples, const ReportOptions& options, const Column& name,
                       std::function<void(size_t group, Row& row)> add_name) {
  struct Item {
    size_t group;
    analysis::Summary summary;
    std::array<double, 4> tail;
    std::vector<int64_t> values;
  };
  std::vector<Item> items;
  for (std::vector<int64_t>& times : samples.by_group()) {
    items.push_back({items.size(),
                     analysis::summarize(times),
                     {analysis::quantile(times, 0.9), analysis::quantile(times, 0.95),
                      analysis::quantile(times, 0.99), analysis::quantile(times, 0.999)},
                     options.keeps_values ? std::move(times) : std::vector<int64_t>()});
  }
  sort_largest_first(items, [](auto& item) { return item.summary.total; });
  const std::vector<Column> columns = {{"Total Time", kDuration, 2}, {"Instances", kCount},
                                       {"Min", kDuration, 3},        {"P50", kDuration},
                                       {"P90", kDuration},           {"P95", kDuration, 4},
                                       {"P99", kDuration},           {"P99.9", kDuration, 5},
                                       {"Max", kDuration, 1},        name};
  return table_of_groups(
      columns, std::move(items), [add_name = std::move(add_name)](const Item& item, Row& row) {
        row.add(item.summary.total, item.summary.count, item.summary.min, item.summary.median);
        for (const double time : item.tail) row.add(time);
        row.add(item.summary.max);
        add_name(item.group, row);
      });
}

}  // namespace

Table kernel_percentiles(const Analysis& analysis, const ReportOptions& options) {
  const Trace& trace = analysis.trace();
  DenseIndex<OpLabel> labels;
  analysis::Samples samples;
  for (const OpId id : ops_of(trace, OpKind::kKernel))
    samples.add(labels.insert(label_op(analysis, options, id)),
                trace.ops[id].time.duration().count());
  return percentile_table(std::move(samples), options, {"Name", kSignature},
                          [&trace, labels = labels.keys()](size_t group, Row& row) {
                            add_label(row, trace, labels[group]);
                          });
}

Table range_percentiles(const Analysis& analysis, const ReportOptions& options) {
  const Trace& trace = analysis.trace();
  DenseMap<std::array<StringId, 2>, uint32_t> groups;
  StringPool names;
  analysis::Samples samples;
  uint64_t partial = 0;
  for (const Range& range : trace.ranges) {
    // How long these really took is not known.
    if (range.flags != 0) {
      ++partial;
      continue;
    }
    // One instance has no spread, so "step 1" and "step 2" always count as one. Layers do not.
    const auto add_group = [&] {
      const std::string_view domain = trace.strings[range.domain];
      const std::string name = fold_pytorch_ids(trace.strings[range.name]);
      const bool is_of_model = analysis.pytorch_roles().of(range) != analysis::PytorchRole::kOther;
      return index_of(names.intern(
                 fmt::format("{}:{}", domain, is_of_model ? name : fold_numbers(name)))) -
             1;
    };
    samples.add(groups.get({range.domain, range.name}, add_group), range.time.duration().count());
  }
  Table table = percentile_table(
      std::move(samples), options, {"Range"},
      [names](size_t group, Row& row) { row.add(names[id_at<StringId>(group + 1)]); });
  if (partial > 0)
    table.note = fmt::format("Left out: {} that the recording or the selection cut short.",
                             counted(partial, "range"));
  return table;
}

}  // namespace gpuprof::output::reports
