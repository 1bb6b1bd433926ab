#include "analysis/selection/selection.h"

#include <algorithm>
#include <set>

#include "analysis/core/intervals.h"
#include "analysis/selection/idle_selection.h"
#include "analysis/selection/selection_marks.h"
#include "base/error.h"

namespace gpuprof::analysis {
namespace {

class Selector {
 public:
  Selector(const Analysis& analysis, const Selection& selection)
      : analysis_(analysis),
        trace_(analysis.trace()),
        attribution_(analysis.attribution()),
        selection_(selection),
        processes_(mark_processes(trace_, selection)),
        regions_(mark_regions(trace_, selection.regions, "--region")),
        warm_until_(find_warm_up_ends()) {}

  Trace select() {
    Trace part = trace_.without_events();
    IdVector<CallId, char> calls(trace_.calls.size());
    IdVector<RangeId, char> ranges(trace_.ranges.size());
    select_ops(part, calls, ranges);
    if (!selection_.narrows_gpu_work()) select_host(part, calls, ranges);

    if (selection_.kernels.empty() && selection_.streams.empty()) select_memory(part, calls);

    // Who inherits from whom depends on launches that may now be gone, so it is carried over.
    const ParentThreads& parents = attribution_.parent_threads();
    ParentThreads& kept = part.parent_threads.emplace();
    for (const CallId id : calls.ids()) {
      if (calls[id] == 0) continue;
      part.calls.add(trace_.calls[id]);
      if (!parents.of_calls.empty()) kept.of_calls.add(parents.of_calls[id]);
    }
    for (const RangeId id : ranges.ids()) {
      if (ranges[id] == 0) continue;
      Range& range = part.ranges[part.ranges.add(trace_.ranges[id])];
      if (!parents.of_ranges.empty()) kept.of_ranges.add(parents.of_ranges[id]);
      const Nanos warm_until = warm_until_[trace_.threads[range.thread].process];
      if (range.time.start < warm_until) {
        range.time.start = std::min(warm_until, range.time.end);
        range.flags |= kClippedAtStart;
      }
    }
    select_backtraces(part);
    select_metrics(part);
    return part;
  }

 private:
  /// For each process, the end of its last warm-up instance.
  IdVector<ProcessId, Nanos> find_warm_up_ends() const {
    IdVector<ProcessId, Nanos> ends(trace_.processes.size(), Nanos::min());
    if (!selection_.warm_up || selection_.warm_up->instances == 0) return ends;
    const auto& [region, count] = *selection_.warm_up;
    const auto is_instance =
        region.empty() ? regions_ : mark_regions(trace_, {region}, "--skip-first");
    IdVector<ProcessId, std::vector<Interval>> instances(trace_.processes.size());
    for (const RangeId id : trace_.ranges.ids()) {
      if (is_instance[id] != 0)
        instances[trace_.threads[trace_.ranges[id].thread].process].push_back(
            trace_.ranges[id].time);
    }
    for (const ProcessId process : instances.ids()) {
      std::vector<Interval>& times = instances[process];
      std::sort(times.begin(), times.end(), outer_first);
      for (size_t i = 0; i < std::min(count, times.size()); ++i)
        ends[process] = std::max(ends[process], times[i].end);
    }
    if (ends.empty()) return ends;
    // A helper with no such range and no GPU work, such as a data loader, goes by the others.
    const Nanos latest = *std::max_element(ends.begin(), ends.end());
    IdVector<ProcessId, char> has_gpu_work(trace_.processes.size(), 0);
    for (const GpuOp& op : trace_.ops) has_gpu_work[trace_.process_id(op)] = 1;
    for (const ProcessId process : instances.ids()) {
      if (instances[process].empty() && has_gpu_work[process] == 0) ends[process] = latest;
    }
    return ends;
  }

  bool is_in_run(ProcessId process, Interval time) const {
    return processes_[process] != 0 && time.end > warm_until_[process];
  }

  /// Drops what lies above the first selected region from path_. False if none is on it.
  bool trim_path_to_region() {
    if (selection_.regions.empty()) return true;
    path_.erase(path_.begin(), std::find_if(path_.begin(), path_.end(),
                                            [this](RangeId id) { return regions_[id] != 0; }));
    return !path_.empty();
  }

  void select_ops(Trace& part, IdVector<CallId, char>& calls, IdVector<RangeId, char>& ranges) {
    const auto streams = mark_streams(trace_, selection_);
    const auto kernels = mark_kernel_names(trace_, selection_.kernels);
    const Launches& launches = analysis_.launches();
    for (const OpId id : trace_.ops.ids()) {
      const GpuOp& op = trace_.ops[id];
      const CallId launch = launches[id];
      const bool is_named =
          selection_.kernels.empty() || (op.kind == OpKind::kKernel && kernels[op.name] != 0);
      if (!is_named || streams[op.stream] == 0 || !op.time.touches(selection_.window) ||
          !is_in_run(trace_.process_id(op),
                     launch == kNone<CallId> ? op.time : trace_.calls[launch].time)) {
        continue;
      }
      path_.clear();
      attribution_.append_ranges(launch, path_);
      if (!trim_path_to_region()) continue;
      part.add_op_from(trace_, op);
      if (launch != kNone<CallId>) calls[launch] = 1;
      for (const RangeId range : path_) ranges[range] = 1;
    }
  }

  bool is_on_selected_device(GpuId gpu) const {
    const auto& devices = selection_.devices;
    return devices.empty() || (gpu != kNone<GpuId> && std::count(devices.begin(), devices.end(),
                                                                 trace_.gpus[gpu].number) > 0);
  }

  /// With regions, an allocation goes with its call, and a fault has none.
  void select_memory(Trace& part, const IdVector<CallId, char>& calls) const {
    std::set<std::pair<ProcessId, Correlation>> selected_calls;
    for (const CallId id : IdRange<CallId>(
             selection_.regions.empty() || trace_.memory_events.empty() ? 0 : calls.size())) {
      if (calls[id] != 0)
        selected_calls.emplace(trace_.threads[trace_.calls[id].thread].process,
                               trace_.calls[id].correlation);
    }
    const auto is_kept = [this](const auto& event) {
      return is_in_run(event.process, event.time) && event.time.touches(selection_.window) &&
             is_on_selected_device(event.gpu);
    };
    for (const MemoryEvent& event : trace_.memory_events) {
      if (is_kept(event) && (selection_.regions.empty() ||
                             selected_calls.contains({event.process, event.correlation})))
        part.memory_events.push_back(event);
    }
    if (selection_.regions.empty())
      std::copy_if(trace_.page_faults.begin(), trace_.page_faults.end(),
                   std::back_inserter(part.page_faults), is_kept);
  }

  /// Keeps the samples from the times and GPUs of what else was selected.
  void select_metrics(Trace& part) const {
    if (trace_.gpu_metrics.empty()) return;
    const bool follows_events =
        !selection_.regions.empty() || !selection_.kernels.empty() || !selection_.streams.empty();
    const bool follows_processes = !selection_.processes.empty() || !selection_.ranks.empty();
    std::vector<Interval> times;
    std::set<GpuId> used;
    for (const GpuOp& op : part.ops) {
      times.push_back(op.time);
      used.insert(trace_.streams[op.stream].gpu);
    }
    for (const Range& range : part.ranges) {
      if (!selection_.narrows_gpu_work()) times.push_back(range.time);
    }
    const IntervalSet covered = union_of(std::move(times));
    const Nanos warm_until = warm_until_.empty()
                                 ? Nanos::min()
                                 : *std::max_element(warm_until_.begin(), warm_until_.end());
    for (GpuMetric metric : trace_.gpu_metrics) {
      if (!is_on_selected_device(metric.gpu) || (follows_processes && !used.contains(metric.gpu)))
        continue;
      std::erase_if(metric.samples, [&](const Counter::Sample& sample) {
        return sample.time < warm_until ||
               !selection_.window.contains({sample.time, sample.time}) ||
               (follows_events &&
                overlap(covered, {sample.time, sample.time + Nanos(1)}) == Nanos(0));
      });
      if (!metric.samples.empty()) part.gpu_metrics.push_back(std::move(metric));
    }
  }

  /// `find_path` fills path_ with the ranges around the event.
  template <class FindPath>
  bool is_selected(ThreadId thread, Interval time, FindPath find_path) {
    if (!is_in_run(trace_.threads[thread].process, time) || !time.touches(selection_.window))
      return false;
    path_.clear();
    if (!selection_.regions.empty()) find_path();
    return trim_path_to_region();
  }

  /// A state often lasts far longer than what was selected, so it is cut to fit.
  void select_thread_spans(Trace& part) const {
    if (trace_.thread_spans.empty()) return;
    IdVector<ThreadId, IntervalSet> wanted(trace_.threads.size());
    for (const ThreadId thread : wanted.ids()) {
      const ProcessId process = trace_.threads[thread].process;
      const Interval run = selection_.window.clipped_to({warm_until_[process], Nanos::max()});
      if (processes_[process] == 0 || run.is_nothing()) continue;
      wanted[thread] = {run};
      if (selection_.regions.empty()) continue;
      std::vector<Interval> times;
      for (const RangeId range : analysis_.range_index().ranges_of(thread)) {
        if (regions_[range] != 0) times.push_back(trace_.ranges[range].time);
      }
      wanted[thread] = intersection_of(wanted[thread], union_of(std::move(times)));
    }
    for (const ThreadSpan& span : trace_.thread_spans)
      append_pieces(span, wanted[span.thread], part.thread_spans);
  }

  /// A stack goes with its call.
  void select_backtraces(Trace& part) const {
    if (trace_.backtraces.empty()) return;
    DenseIndex<std::array<uint64_t, 2>> selected;
    const auto key = [](const Call& call) {
      return std::array<uint64_t, 2>{index_of(call.thread),
                                     static_cast<uint64_t>(call.correlation)};
    };
    for (const Call& call : part.calls) selected.insert(key(call));
    std::copy_if(trace_.backtraces.begin(), trace_.backtraces.end(),
                 std::back_inserter(part.backtraces),
                 [&](const Backtrace& call) { return selected.find(key(call)).has_value(); });
  }

  void select_host(Trace& part, IdVector<CallId, char>& calls, IdVector<RangeId, char>& ranges) {
    for (const CallId id : calls.ids()) {
      if (is_selected(trace_.calls[id].thread, trace_.calls[id].time,
                      [&] { attribution_.append_ranges(id, path_); }))
        calls[id] = 1;
    }
    for (const RangeId id : ranges.ids()) {
      if (is_selected(trace_.ranges[id].thread, trace_.ranges[id].time,
                      [&] { attribution_.append_path(id, path_); }))
        ranges[id] = 1;
    }
    const auto on_thread = [this](const auto& event) {
      return is_selected(event.thread, event.time, [&] {
        analysis_.range_index().append_enclosing(event.thread, event.time, path_);
      });
    };
    std::copy_if(trace_.os_calls.begin(), trace_.os_calls.end(), std::back_inserter(part.os_calls),
                 on_thread);
    std::copy_if(trace_.library_calls.begin(), trace_.library_calls.end(),
                 std::back_inserter(part.library_calls), on_thread);
    std::copy_if(trace_.marks.begin(), trace_.marks.end(), std::back_inserter(part.marks),
                 on_thread);
    std::copy_if(trace_.cpu_samples.begin(), trace_.cpu_samples.end(),
                 std::back_inserter(part.cpu_samples), on_thread);
    select_thread_spans(part);
    if (!selection_.regions.empty()) return;

    const auto in_time = [this](ProcessId process, Interval time) {
      return is_in_run(process, time) && time.touches(selection_.window);
    };
    std::copy_if(
        trace_.syncs.begin(), trace_.syncs.end(), std::back_inserter(part.syncs),
        [&](const Sync& sync) { return in_time(trace_.streams[sync.stream].process, sync.time); });
    for (Counter counter : trace_.counters) {
      std::erase_if(counter.samples, [&](const Counter::Sample& sample) {
        return !in_time(counter.process, {sample.time, sample.time});
      });
      if (!counter.samples.empty()) part.counters.push_back(std::move(counter));
    }
  }

  const Analysis& analysis_;
  const Trace& trace_;
  const Attribution& attribution_;
  const Selection& selection_;
  IdVector<ProcessId, char> processes_;
  IdVector<RangeId, char> regions_;
  IdVector<ProcessId, Nanos> warm_until_;
  std::vector<RangeId> path_;
};

}  // namespace

Trace select(const Analysis& analysis, const Selection& selection) {
  if (!selection.while_gpu_idle) return Selector(analysis, selection).select();
  if (!selection.streams.empty() || !selection.kernels.empty())
    fail("--gpu-idle leaves no GPU work for --stream or --kernel to select; give one or the other");
  const Trace& trace = analysis.trace();
  auto idle = find_idle_times(trace, mark_devices(trace, selection.devices));
  for (IntervalSet& times : idle) times = intersection_of(times, {selection.window});
  Selection on_host = selection;
  on_host.devices.clear();
  Trace part = Selector(analysis, on_host).select();
  keep_idle_times(part, std::move(idle));
  return part;
}

}  // namespace gpuprof::analysis
