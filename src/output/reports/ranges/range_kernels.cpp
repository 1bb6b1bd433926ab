#include "output/reports/labels.h"
#include "output/reports/registry.h"
#include "output/reports/summary_table.h"

namespace gpuprof::output::reports {
namespace {

struct RangeAndKernel {
  /// Its name is kNone for kernels outside any range.
  RangeLabel range;
  ThreadId thread;
  OpLabel kernel;
};

struct RangeKernelRow {
  Group<RangeAndKernel> group;
  int64_t ranges = 0;
  int64_t kernels = 0;
};

/// A kernel counts under every range around its launch, and twice under two of one name.
std::vector<RangeKernelRow> group_by_range(const Analysis& analysis, const ReportOptions& options) {
  const Trace& trace = analysis.trace();
  const Launches& launches = analysis.launches();
  const analysis::RangeIndex& index = analysis.nvtx_index();

  // In order of launch, so that a range's kernels come together and it is easy to count once.
  std::vector<OpId> kernels = ops_of(trace, OpKind::kKernel);
  sort_by(kernels, [&](OpId id) {
    return launches[id] == kNone<CallId> ? Nanos::min() : trace.calls[launches[id]].time.start;
  });

  struct Tally {
    int64_t ranges = 0;
    int64_t kernels = 0;
    OpId last_kernel = kNone<OpId>;
    RangeId last_range = kNone<RangeId>;
    /// That range's, which saves a cache miss.
    Nanos last_start = Nanos::min();
  };
  Grouped<RangeAndKernel> times;
  std::vector<Tally> tallies;
  std::vector<RangeId> enclosing;
  RangeLabel outside;
  outside.name = kNone<StringId>;
  for (const OpId id : kernels) {
    const CallId call = launches[id];
    const ThreadId thread = call != kNone<CallId> ? trace.calls[call].thread : kNone<ThreadId>;
    const OpLabel kernel = label_op(analysis, options, id);
    const Nanos duration = trace.ops[id].time.duration();
    enclosing.clear();
    if (call != kNone<CallId>) index.append_enclosing(thread, trace.calls[call].time, enclosing);
    if (enclosing.empty()) enclosing.push_back(kNone<RangeId>);
    for (const RangeId range : enclosing) {
      const bool is_inside = range != kNone<RangeId>;
      const uint32_t group = times.add(
          {is_inside ? RangeLabel(trace.ranges[range]) : outside, thread, kernel}, duration);
      if (group == tallies.size()) tallies.emplace_back();
      Tally& tally = tallies[group];
      if (std::exchange(tally.last_kernel, id) != id) ++tally.kernels;
      if (!is_inside || range == tally.last_range) continue;
      const Nanos start = trace.ranges[range].time.start;
      if (start > tally.last_start ||
          (start == tally.last_start && analysis::is_outer(trace, tally.last_range, range))) {
        tally.last_start = start;
        ++tally.ranges;
        tally.last_range = range;
      }
    }
  }
  std::vector<RangeKernelRow> rows;
  rows.reserve(tallies.size());
  for (const auto& group : std::move(times).summarize())
    rows.push_back({group, tallies[rows.size()].ranges, tallies[rows.size()].kernels});
  return rows;
}

/// By range name, then thread, then total time.
std::vector<uint32_t> row_order(const Trace& trace, const std::vector<RangeKernelRow>& rows) {
  DenseIndex<RangeLabel> labels;
  std::vector<std::string> texts;
  std::vector<uint32_t> label_of_row;
  for (const RangeKernelRow& row : rows) {
    const RangeLabel& label = row.group.key.range;
    label_of_row.push_back(labels.insert(label));
    if (labels.size() > texts.size())
      texts.push_back(label.name == kNone<StringId> ? "" : label.text(trace));
  }
  std::vector<uint32_t> rank(texts.size());
  uint32_t next_rank = 0;
  for (const uint32_t label : ids_by(
           texts.size(), [&](uint32_t i) -> auto& { return texts[i]; }))
    rank[label] = next_rank++;

  return ids_by(rows.size(), [&](uint32_t row) {
    const ThreadId thread = rows[row].group.key.thread;
    const bool known = thread != kNone<ThreadId>;
    return std::tuple(rank[label_of_row[row]], known ? trace.process_of(thread).pid : -1,
                      known ? trace.threads[thread].tid : -1, -rows[row].group.summary.total);
  });
}

}  // namespace

Table nvtx_kern_sum(const Analysis& analysis, const ReportOptions& options) {
  const Trace& trace = analysis.trace();
  std::vector<RangeKernelRow> rows;
  if (trace.has_range_table) rows = group_by_range(analysis, options);
  std::vector<uint32_t> order = row_order(trace, rows);

  std::vector<Column> columns = {
      {"NVTX Range"},           {"Style", kText, 7},   {"PID", kId, 6},          {"TID", kId, 6},
      {"NVTX Inst", kCount, 1}, {"Kern Inst", kCount}, {"Total Time", kDuration}};
  add_spread_columns(columns, "", kDuration, 1);
  columns.push_back({"Kernel Name", kSignature});
  return make_table(
      columns, std::move(order), [&trace, rows = std::move(rows)](uint32_t index, Row& row) {
        const RangeKernelRow& item = rows[index];
        const RangeAndKernel& key = item.group.key;
        key.range.name == kNone<StringId> ? row.add("", "")
                                          : row.add(key.range.text(trace), key.range.style_name());
        add_thread(row, trace, key.thread);
        row.add(item.ranges, item.kernels, item.group.summary.total);
        add_spread(row, item.group.summary);
        add_label(row, trace, key.kernel);
      });
}

}  // namespace gpuprof::output::reports
