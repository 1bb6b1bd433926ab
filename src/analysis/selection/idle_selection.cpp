#include <set>

#include "analysis/python/python_stacks.h"
#include "analysis/selection/selection.h"
#include "model/reshape/subset.h"

namespace gpuprof::analysis {
namespace {

IntervalSet gaps_in_work(const IdVector<GpuId, IntervalSet>& of_gpus, const std::set<GpuId>& gpus) {
  std::vector<Interval> work;
  for (const GpuId gpu : gpus) append(work, of_gpus[gpu]);
  const IntervalSet busy = union_of(std::move(work));
  return busy.empty() ? busy : difference_of({{busy.front().start, busy.back().end}}, busy);
}

}  // namespace

IdleTimes find_idle_times(const Trace& trace, const IdVector<GpuId, char>& is_wanted,
                          Interval window) {
  IdVector<StreamId, char> has_work(trace.streams.size());
  IdVector<GpuId, IntervalSet> busy(trace.gpus.size());
  for (const GpuOp& op : trace.ops) {
    has_work[op.stream] = 1;
    busy[trace.gpu_of(op)].push_back(op.time);
  }
  std::map<ProcessId, std::set<GpuId>> of_process;
  std::map<RecordingId, std::set<GpuId>> of_recording;
  for (const StreamId id : trace.streams.ids()) {
    if (has_work[id] == 0) continue;
    const Stream& stream = trace.streams[id];
    std::set<GpuId>& own = of_process[stream.process];
    if (is_wanted[stream.gpu] == 0) continue;
    own.insert(stream.gpu);
    of_recording[trace.processes[stream.process].recording].insert(stream.gpu);
  }
  if (of_recording.empty())
    fail("--gpu-idle selects the gaps in GPU work, and there is no work; leave the flag out");

  std::map<std::set<GpuId>, std::shared_ptr<const Coverage>> known;
  IdleTimes idle;
  for (const ProcessId id : trace.processes.ids()) {
    const std::set<GpuId>& gpus =
        of_process.contains(id) ? of_process[id] : of_recording[trace.processes[id].recording];
    if (!known.contains(gpus))
      known[gpus] = std::make_shared<Coverage>(intersection_of(gaps_in_work(busy, gpus), {window}));
    idle.add(known[gpus]);
  }
  return idle;
}

Trace keep_idle_times(const Trace& trace, IdleTimes idle) {
  Subset part(trace);
  for (const EventTable& table : trace.tables) {
    const Kind& kind = table.kind();
    if (kind.shape == Shape::kState) {
      part.keep_pieces(
          kind,
          [&](ThreadId thread) -> auto& { return idle[trace.process_id(thread)]->intervals(); },
          [&](uint32_t row, Interval gap) {
            return &kind == &kPythonSample ? sampled_part(table.time(row), gap)
                                           : table.time(row).clipped_to(gap);
          });
    } else if (kind.shape == Shape::kDefinition || kind.has(Role::kThread) || &kind == &kSync) {
      const auto is_kept = [&](uint32_t row) {
        return kind.shape == Shape::kDefinition ||
               meets(idle[trace.process_id(table, row)]->intervals(), table.time(row));
      };
      part.keep_with_parents(kind, rows_where(table, is_kept), *trace.parent_threads);
    }
  }
  part.trace().idle_times = std::move(idle);
  return std::move(part).finish();
}

}  // namespace gpuprof::analysis
