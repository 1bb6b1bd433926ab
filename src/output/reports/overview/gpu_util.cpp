#include <map>
#include <set>

#include "analysis/core/statistics.h"
#include "analysis/core/utilization.h"
#include "output/reports/labels.h"
#include "output/reports/registry.h"

namespace gpuprof::output::reports {
namespace {

/// A GPU, or one of its streams.
struct UtilRow {
  GpuId gpu;
  StreamId stream;
  std::optional<int64_t> rank;
  std::vector<OpId> ops;
  /// In the order of the columns, from Span.
  std::vector<Nanos> times = {};
};

void measure(const Trace& trace, UtilRow& row) {
  const analysis::Utilization use =
      analysis::measure_utilization(trace, std::exchange(row.ops, {}));
  using analysis::total_length;
  const Nanos busy = total_length(use.busy);
  const Nanos copy = total_length(use.copy);
  const Nanos communication = total_length(use.communication);
  const Nanos hidden_copy = total_length(analysis::intersection_of(use.compute, use.copy));
  const Nanos hidden = total_length(analysis::intersection_of(use.compute, use.communication));
  row.times = {use.span.duration(), busy, use.span.duration() - busy};
  append(row.times, {total_length(use.compute), copy, communication, hidden_copy, hidden});
  append(row.times, {copy - hidden_copy, communication - hidden});
}

std::vector<UtilRow> gather(const Trace& trace) {
  IdVector<StreamId, std::vector<OpId>> by_stream(trace.streams.size());
  IdVector<GpuId, std::vector<OpId>> by_gpu(trace.gpus.size());
  for (const OpId id : trace.ops.ids()) {
    by_stream[trace.ops[id].stream].push_back(id);
    by_gpu[trace.gpu_of(trace.ops[id])].push_back(id);
  }
  std::map<std::tuple<RecordingId, uint32_t, GpuId>,
           std::multimap<std::pair<int64_t, uint32_t>, StreamId>>
      order;
  for (const StreamId id : trace.streams.ids()) {
    const Stream& stream = trace.streams[id];
    const Gpu& gpu = trace.gpus[stream.gpu];
    if (!by_stream[id].empty())
      order[{gpu.recording, gpu.number, stream.gpu}].emplace(
          std::pair(trace.processes[stream.process].pid, stream.number), id);
  }
  std::vector<UtilRow> rows;
  for (const auto& [key, streams] : order) {
    const auto gpu = std::get<GpuId>(key);
    const size_t device_row = rows.size();
    rows.push_back({gpu, kNone<StreamId>, std::nullopt, std::move(by_gpu[gpu])});
    std::set<std::optional<int64_t>> ranks;
    for (const auto& [place, id] : streams) {
      rows.push_back(
          {gpu, id, trace.processes[trace.streams[id].process].rank, std::move(by_stream[id])});
      ranks.insert(rows.back().rank);
    }
    if (ranks.size() == 1) rows[device_row].rank = *ranks.begin();
  }
  return rows;
}

}  // namespace

Table gpu_util(const Analysis& analysis, const ReportOptions& /*options*/) {
  const Trace& trace = analysis.trace();
  std::vector<UtilRow> rows = gather(trace);
  parallel_for(rows.size(), [&](size_t i) { measure(trace, rows[i]); });
  const bool has_ranks =
      std::ranges::any_of(rows, [](const UtilRow& row) { return row.rank.has_value(); });
  const std::vector<Column> columns = {for_people("GPU"),
                                       for_machines("Scope"),
                                       for_machines("Device", kId),
                                       for_machines("Device Name"),
                                       for_machines("PID", kId),
                                       for_machines("Stream", kId),
                                       {"Rank", kId, 1, shown_if(has_ranks)},
                                       {"Busy (%)", kPercent},
                                       {"Span", kDuration},
                                       {"Busy", kDuration},
                                       {"Idle", kDuration},
                                       {"Compute", kDuration, 1},
                                       {"Copy", kDuration, 1},
                                       {"Communication", kDuration, 2},
                                       {"Copy Overlap", kDuration, 3},
                                       {"Communication Overlap", kDuration, 4},
                                       {"Exposed Copy", kDuration, 5},
                                       {"Exposed Communication", kDuration, 5}};
  Table table = make_table(columns, std::move(rows), [&trace](const UtilRow& item, Row& row) {
    const Gpu& gpu = trace.gpus[item.gpu];
    if (item.stream == kNone<StreamId>) {
      row.add(gpu_label(gpu), "device", gpu.number, gpu.name, kMissing, kMissing);
    } else {
      const Stream& stream = trace.streams[item.stream];
      row.add("  stream " + std::to_string(stream.number), "stream", gpu.number, gpu.name,
              known_pid(trace.processes[stream.process]), stream.number);
    }
    row.add(item.rank, analysis::percent(item.times[1].count(), item.times[0].count()));
    for (const Nanos time : item.times) row.add(time);
  });
  table.keep_all_rows = true;
  return table;
}

}  // namespace gpuprof::output::reports
