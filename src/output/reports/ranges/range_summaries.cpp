#include "analysis/selection/idle_selection.h"
#include "output/reports/labels.h"
#include "output/reports/registry.h"
#include "output/reports/summary_table.h"

namespace gpuprof::output::reports {
namespace {

Table summarize_ranges(const Trace& trace, std::optional<RangeStyle> only) {
  Grouped<RangeLabel> times;
  for (const Range& range : trace.ranges) {
    if (!only || range.style == only)
      times.add(RangeLabel(range), analysis::counted_time(trace, range.thread, range.time));
  }
  std::vector<Column> columns = {{"Range"}};
  if (!only) columns.insert(columns.begin(), {"Style", ColumnType::kText, 6});
  return time_summary_table(std::move(times), "Instances", columns,
                            [&trace, only](RangeLabel label, Row& row) {
                              if (!only) row.add(label.style_name());
                              row.add(label.text(trace));
                            });
}

}  // namespace

Table nvtx_sum(const Analysis& analysis, const ReportOptions& /*options*/) {
  return summarize_ranges(analysis.trace(), std::nullopt);
}

Table nvtx_pushpop_sum(const Analysis& analysis, const ReportOptions& /*options*/) {
  return summarize_ranges(analysis.trace(), RangeStyle::kPushPop);
}

Table nvtx_startend_sum(const Analysis& analysis, const ReportOptions& /*options*/) {
  return summarize_ranges(analysis.trace(), RangeStyle::kStartEnd);
}

}  // namespace gpuprof::output::reports
