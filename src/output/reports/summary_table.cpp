#include "output/reports/summary_table.h"

namespace gpuprof::output {

void add_spread_columns(std::vector<Column>& columns, std::string_view prefix, ColumnType type,
                        int first_drop_rank) {
  for (const auto& [name, rank] :
       {std::pair{"Avg", 0}, {"Med", 2}, {"Min", 4}, {"Max", 3}, {"StdDev", 5}}) {
    columns.push_back({std::string(prefix) + name, type, first_drop_rank + rank});
  }
}

std::vector<Column> time_summary_columns(std::string count_name,
                                         const std::vector<Column>& key_columns) {
  std::vector<Column> columns = {
      {"Time (%)", kPercent}, {"Total Time", kDuration}, {std::move(count_name), kCount}};
  add_spread_columns(columns, "", kDuration);
  append(columns, key_columns);
  return columns;
}

void add_spread(Row& row, const analysis::Summary& summary) {
  summary.count == 0 ? row.add_missing(4)
                     : row.add(summary.mean, summary.median, summary.min, summary.max);
  row.add(summary.deviation);
}

}  // namespace gpuprof::output
