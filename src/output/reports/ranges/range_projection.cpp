#include "output/reports/labels.h"
#include "output/reports/registry.h"
#include "output/reports/summary_table.h"

namespace gpuprof::output::reports {

Table nvtx_gpu_proj_sum(const Analysis& analysis, const ReportOptions& /*options*/) {
  struct Item {
    Group<RangeLabel> group;
    Nanos range_time{};
    int64_t launches = 0;
    int64_t levels = 0;
    int64_t children = 0;
  };
  const Trace& trace = analysis.trace();
  const auto& projections = analysis.projections();
  Grouped<RangeLabel> times;
  std::vector<Item> items;
  for (const RangeId id : trace.ranges.ids()) {
    const analysis::Projection& projection = projections[id];
    if (projection.launches == 0) continue;
    const uint32_t group = times.add(RangeLabel(trace.ranges[id]), projection.time.duration());
    if (group == items.size()) items.emplace_back();
    Item& item = items[group];
    add_to(item.range_time, trace.ranges[id].time.duration());
    item.launches += projection.launches;
    item.levels += projection.level;
    item.children += projection.children;
  }
  size_t next = 0;
  for (const auto& group : std::move(times).summarize()) items[next++].group = group;
  sort_largest_first(items, [](auto& item) { return item.group.summary.total; });

  std::vector<Column> columns = {{"Range"},
                                 {"Style", kText, 7},
                                 {"Total Proj Time", kDuration},
                                 {"Total Range Time", kDuration},
                                 {"Range Instances", kCount, 1}};
  add_spread_columns(columns, "Proj ", kDuration, 1);
  append(columns, {{"Total GPU Ops", kCount, 2},
                   {"Avg GPU Ops", kDecimal, 3},
                   {"Avg Range Lvl", kDecimal, 7},
                   {"Avg Num Child", kDecimal, 7}});
  return make_table(columns, std::move(items), [&trace](const Item& item, Row& row) {
    const analysis::Summary& summary = item.group.summary;
    const auto average = [&](int64_t total) {
      return static_cast<double>(total) / static_cast<double>(summary.count);
    };
    row.add(item.group.key.text(trace), item.group.key.style_name(), summary.total, item.range_time,
            summary.count);
    add_spread(row, summary);
    row.add(item.launches, average(item.launches), average(item.levels), average(item.children));
  });
}

}  // namespace gpuprof::output::reports
