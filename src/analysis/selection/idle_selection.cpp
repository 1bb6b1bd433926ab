#include "analysis/selection/idle_selection.h"

#include <functional>
#include <map>
#include <set>

#include "base/error.h"

namespace gpuprof::analysis {
namespace {

IntervalSet gaps_in_work(const Trace& trace, const std::set<GpuId>& gpus) {
  std::vector<Interval> work;
  for (const GpuOp& op : trace.ops) {
    if (gpus.contains(trace.streams[op.stream].gpu)) work.push_back(op.time);
  }
  const IntervalSet busy = union_of(std::move(work));
  return busy.empty() ? busy : difference_of({{busy.front().start, busy.back().end}}, busy);
}

/// Drops the same places from both lists. `parents` is empty if nothing inherits.
template <class Events, class Keep>
void keep_with_parents(Events& events, std::vector<ThreadId>& parents, Keep keep) {
  auto event = events.begin();
  std::vector<ThreadId> kept;
  for (const ThreadId parent_thread : parents) {
    if (keep(*event++)) kept.push_back(parent_thread);
  }
  parents = std::move(kept);
  std::erase_if(events, std::not_fn(keep));
}

}  // namespace

IdVector<ProcessId, IntervalSet> find_idle_times(const Trace& trace,
                                                 const IdVector<GpuId, char>& is_wanted) {
  IdVector<StreamId, char> has_work(trace.streams.size());
  for (const GpuOp& op : trace.ops) has_work[op.stream] = 1;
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

  std::map<std::set<GpuId>, IntervalSet> known;
  IdVector<ProcessId, IntervalSet> idle;
  for (const ProcessId id : trace.processes.ids()) {
    const std::set<GpuId>& gpus =
        of_process.contains(id) ? of_process[id] : of_recording[trace.processes[id].recording];
    if (!known.contains(gpus)) known[gpus] = gaps_in_work(trace, gpus);
    idle.add(known[gpus]);
  }
  return idle;
}

void keep_idle_times(Trace& trace, IdVector<ProcessId, IntervalSet> idle) {
  const auto idle_of = [&](ThreadId thread) -> const IntervalSet& {
    return idle[trace.threads[thread].process];
  };
  const auto is_in_idle = [&](const auto& event) {
    return meets(idle_of(event.thread), event.time);
  };
  ParentThreads none;
  ParentThreads& parents = trace.parent_threads ? *trace.parent_threads : none;
  keep_with_parents(trace.calls, parents.of_calls, is_in_idle);
  keep_with_parents(trace.ranges, parents.of_ranges, is_in_idle);
  std::vector<ThreadSpan> pieces;
  for (const ThreadSpan& span : trace.thread_spans)
    append_pieces(span, idle_of(span.thread), pieces);
  trace.thread_spans = std::move(pieces);
  trace.for_each_event_list([&](auto& events) {
    if constexpr (requires { events.front().thread; }) {
      std::erase_if(events, std::not_fn(is_in_idle));
    } else {
      events.clear();
    }
  });
  trace.counters.clear();
  trace.gpu_metrics.clear();
  trace.idle_times = std::move(idle);
}

}  // namespace gpuprof::analysis
