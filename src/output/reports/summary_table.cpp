#include "output/reports/summary_table.h"

namespace gpuprof::output {

void add_spread_columns(std::vector<Column>& columns, std::string_view prefix, ColumnType type,
                        int first_drop_rank) {
  for (const auto& [name, rank] :
       {std::pair{"Avg", 0}, {"Med", 2}, {"Min", 4}, {"Max", 3}, {"StdDev", 5}}) {
    columns.push_back({std::string(prefix) + name, type, first_drop_rank + rank});
  }
}

void add_spread(Row& row, const analysis::Summary& summary) {
  if (summary.count == 0) {
    row.add_missing(4);
    row.add(summary.deviation);
  } else {
    row.add(summary.mean, summary.median, summary.min, summary.max, summary.deviation);
  }
}

}  // namespace gpuprof::output
