#include "analysis/replay/critical_path.h"

#include "analysis/core/statistics.h"
#include "analysis/replay/obstacles.h"
#include "output/reports/registry.h"

namespace gpuprof::output::reports {

Table critical_path_table(const Analysis& analysis,
                          std::span<const analysis::replay::PathStretch> stretches) {
  using analysis::replay::PathKind;
  struct Item {
    std::string_view kind;
    std::string name;
    Nanos time{};
    int64_t count = 0;
  };
  DenseMap<std::array<uint32_t, 2>, Item> by_name;
  DenseMap<analysis::RegionId, Item> by_region;
  Nanos whole{};
  for (const analysis::replay::PathStretch& stretch : stretches) {
    const auto name = [&] {
      return std::string(stretch.kind == PathKind::kHost      ? "(in no traced call)"
                         : stretch.kind == PathKind::kLatency ? "(starting queued work)"
                         : stretch.kind == PathKind::kUnexplained
                             ? "(waiting for something that was not traced)"
                             : analysis.trace().strings[stretch.name]);
    };
    const auto path = [&] {
      return stretch.region == analysis::kRootRegion ? "(no region)"
                                                     : analysis.regions().path(stretch.region);
    };
    for (Item* item :
         {&by_name.get(
              {index_of(stretch.kind), index_of(stretch.name)},
              [&] {
                return Item{analysis::replay::kPathKinds.at(index_of(stretch.kind)), name()};
              }),
          &by_region.get(stretch.region, [&] {
            return Item{"region", path()};
          })}) {
      add_to(item->time, stretch.time.duration());
      ++item->count;
    }
    add_to(whole, stretch.time.duration());
  }
  std::vector<Item> items;
  for (size_t i = 0; i < by_name.size(); ++i) items.push_back(by_name.value(i));
  if (!analysis.trace().ranges.empty()) {
    for (size_t i = 0; i < by_region.size(); ++i) items.push_back(by_region.value(i));
  }
  sort_largest_first(items,
                     [](const Item& item) { return std::pair(item.kind != "region", item.time); });
  const std::vector<Column> columns = {{"Time (%)", kPercent},
                                       {"Time", kDuration},
                                       {"Stretches", kCount, 1},
                                       {"Kind"},
                                       {"Name", kSignature}};
  Table table = make_table(columns, std::move(items), [whole](const Item& item, Row& row) {
    row.add(analysis::percent(item.time.count(), whole.count()), item.time, item.count, item.kind,
            std::string_view(item.name));
  });
  if (const auto obstacle = analysis::replay::obstacle_to_replay(analysis.trace()))
    table.note = fmt::format("There is no critical path: {}.", *obstacle);
  else if (!analysis.trace().ranges.empty() && !stretches.empty())
    table.note = "The rows of regions come last, and split the same time again.";
  return table;
}

Table critical_path(const Analysis& analysis, const ReportOptions& /*options*/) {
  return critical_path_table(analysis, analysis::replay::find_critical_path(analysis));
}

}  // namespace gpuprof::output::reports
