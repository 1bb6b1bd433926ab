#include "analysis/selection/idle_selection.h"
#include "output/reports/registry.h"
#include "output/reports/summary_table.h"

namespace gpuprof::output::reports {
namespace {

Table summarize_calls(const Trace& trace, const std::vector<Call>& calls) {
  Grouped<StringId> times;
  for (const Call& call : calls)
    times.add(call.name, analysis::counted_time(trace, call.thread, call.time));
  return time_summary_table(std::move(times), "Num Calls", {{"Name"}},
                            [&trace](StringId name, Row& row) { row.add(trace.strings[name]); });
}

}  // namespace

Table cuda_api_sum(const Analysis& analysis, const ReportOptions& /*options*/) {
  return summarize_calls(analysis.trace(), analysis.trace().calls);
}

Table osrt_sum(const Analysis& analysis, const ReportOptions& /*options*/) {
  return summarize_calls(analysis.trace(), analysis.trace().os_calls);
}

}  // namespace gpuprof::output::reports
