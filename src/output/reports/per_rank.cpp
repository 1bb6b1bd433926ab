#include "output/reports/per_rank.h"

#include <algorithm>
#include <set>

#include "analysis/selection/selection.h"
#include "analysis/selection/selection_marks.h"

namespace gpuprof::output {

RankSplit::RankSplit(const Analysis& analysis, analysis::RegionOptions options) {
  std::set<int64_t> ranks;
  const int64_t fallback = analysis::rank_of_unranked(analysis.trace());
  for (const Process& process : analysis.trace().processes)
    ranks.insert(process.rank.value_or(fallback));
  if (ranks.empty())
    parts_.emplace_back(0, Trace(static_cast<const TraceFacts&>(analysis.trace())), options);
  for (const int64_t rank : ranks) {
    analysis::Selection selection;
    selection.ranks = {rank};
    parts_.emplace_back(rank, analysis::select(analysis, selection), options);
  }
}

Table RankSplit::run(const ReportRequest& request) const {
  std::vector<Table> tables;
  std::vector<size_t> first_rows;
  Table whole;
  for (const Part& part : parts_) {
    const Table& table = tables.emplace_back(request.run(part.analysis));
    first_rows.push_back(std::exchange(whole.row_count, whole.row_count + table.row_count));
    if (whole.columns.empty()) whole.columns = table.columns;
    for (size_t i = 0; i < table.columns.size(); ++i) {
      if (table.columns[i].audience == Audience::kAll) whole.columns[i].audience = Audience::kAll;
    }
  }
  whole.columns.insert(whole.columns.begin(), {"Rank", kId});
  whole.keep_all_rows = true;
  if (whole.row_count == 0) whole.note = tables.front().note;
  whole.fill = [this, tables = std::move(tables), first_rows](size_t index, Row& row) {
    const size_t part = std::ranges::upper_bound(first_rows, index) - first_rows.begin() - 1;
    const int64_t rank = parts_[part].rank;
    row.add(rank != analysis::kNoRank ? std::optional(rank) : std::nullopt);
    tables[part].fill(index - first_rows[part], row);
  };
  return whole;
}

}  // namespace gpuprof::output
