#include "output/reports/labels.h"
#include "output/reports/registry.h"
#include "output/reports/summary_table.h"

namespace gpuprof::output::reports {
namespace {

Table summarize_ranges(Reader& reader, const ReportOptions& options,
                       std::optional<bool> is_push_pop) {
  const Trace& trace = reader.trace();
  const bool only = is_push_pop.has_value();
  Grouped<RangeLabel> times;
  const auto add = [&](Nanos time, int64_t name, int64_t domain, int64_t type) {
    const Range range{.time = {},
                      .name = id_at<StringId>(name),
                      .domain = id_at<StringId>(domain),
                      .type = id_at<NvtxType>(type)};
    if (!only || range.is_push_pop() == is_push_pop) times.add(RangeLabel(range), time);
  };
  for_each_time(reader, kRange, add, nvtx::kName, nvtx::kDomain, nvtx::kType);
  std::vector<Column> columns = {{"Range"}};
  if (!only) columns.insert(columns.begin(), {"Style", kText, 6});
  return time_summary_table(std::move(times), options, "Instances", columns,
                            [&trace, only](RangeLabel label, Row& row) {
                              if (!only) row.add(label.style_name());
                              row.add(label.text(trace));
                            });
}

}  // namespace

Table nvtx_sum(Reader& reader, const ReportOptions& options) {
  return summarize_ranges(reader, options, std::nullopt);
}

Table nvtx_pushpop_sum(Reader& reader, const ReportOptions& options) {
  return summarize_ranges(reader, options, true);
}

Table nvtx_startend_sum(Reader& reader, const ReportOptions& options) {
  return summarize_ranges(reader, options, false);
}

}  // namespace gpuprof::output::reports
