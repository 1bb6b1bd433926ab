#include "analysis/core/attribution.h"

#include "analysis/core/intervals.h"

namespace gpuprof::analysis {
namespace {

/// Finds, for units that come in order of their starts, the one other thread that they inherit
/// from.
class ParentSweep {
 public:
  /// `outermost` is in order of starts. `launches` is merged and in order.
  ParentSweep(const Trace& trace, std::span<const RangeId> outermost,
              const IdVector<ThreadId, IntervalSet>& launches)
      : trace_(trace), coming_(outermost), launches_(launches) {}

  ThreadId parent_of(ThreadId own, Interval unit) {
    for (; !coming_.empty() && trace_.ranges[coming_[0]].time.start <= unit.start;
         coming_ = coming_.subspan(1))
      open_.emplace_back(trace_.ranges[coming_[0]].thread, trace_.ranges[coming_[0]].time.end);
    std::erase_if(open_, [&](const auto& range) { return range.second < unit.start; });
    ThreadId parent = kNone<ThreadId>;
    for (const auto& [thread, end] : open_) {
      if (thread == own || thread == parent || end < unit.end || launches_during(thread, unit))
        continue;
      if (parent != kNone<ThreadId>) return kNone<ThreadId>;
      parent = thread;
    }
    return parent;
  }

 private:
  bool launches_during(ThreadId thread, Interval time) {
    const IntervalSet& launches = launches_[thread];
    hint_ = partition_point_near(launches, hint_,
                                 [&](Interval launch) { return launch.end <= time.start; });
    return hint_ < launches.size() && launches[hint_].start < time.end;
  }

  const Trace& trace_;
  std::span<const RangeId> coming_;
  const IdVector<ThreadId, IntervalSet>& launches_;
  std::vector<std::pair<ThreadId, Nanos>> open_;
  size_t hint_ = 0;
};

}  // namespace

Attribution::Attribution(const Trace& trace, const Launches& launches, const RangeIndex& index,
                         bool same_thread)
    : trace_(trace), index_(index) {
  if (!trace.parent_threads && !same_thread && !launches.empty() && !trace.ranges.empty() &&
      trace.threads.size() > 1)
    find_parent_threads(launches);
}

void Attribution::find_parent_threads(const Launches& launches) {
  IdVector<ThreadId, IntervalSet> launch_times(trace_.threads.size());
  IdVector<ProcessId, std::vector<CallId>> bare_launches(trace_.processes.size());
  IdVector<ProcessId, std::vector<RangeId>> outermost(trace_.processes.size());
  std::vector<bool> is_launch(trace_.calls.size());
  for (const CallId id : launches) {
    if (id != kNone<CallId>) is_launch[index_of(id)] = true;
  }
  for (const CallId id : trace_.calls.ids()) {
    if (!is_launch[index_of(id)]) continue;
    const Call& call = trace_.calls[id];
    launch_times[call.thread].push_back(call.time);
    if (index_.innermost(call.thread, call.time) == kNone<RangeId>)
      bare_launches[trace_.process_id(call.thread)].push_back(id);
  }
  for (const ThreadId thread : trace_.threads.ids()) {
    launch_times[thread] = union_of(std::move(launch_times[thread]));
    const auto is_outermost = [this](RangeId id) { return index_.parent(id) == kNone<RangeId>; };
    append(outermost[trace_.process_id(thread)], filtered(index_.ranges_of(thread), is_outermost));
  }
  const auto match = [&](auto& units, const auto& events, PackedInts& parents) {
    std::vector<int32_t> found(events.size(), -1);
    for (const ProcessId process : units.ids()) {
      sort_by(units[process], [&](auto id) { return events[id].time.start; });
      ParentSweep sweep(trace_, outermost[process], launch_times);
      for (const auto id : units[process]) {
        // The ranges of a thread that never launches, such as a data loader, stay its own.
        if (!launch_times[events[id].thread].empty())
          found[index_of(id)] =
              static_cast<int32_t>(sweep.parent_of(events[id].thread, events[id].time));
      }
    }
    for (const int32_t thread : found) parents.push_back(thread);
  };
  match(outermost, trace_.ranges, found_.of_ranges);
  match(bare_launches, trace_.calls, found_.of_calls);
}

void Attribution::prepend_inherited(size_t own_start, std::vector<RangeId>& out) const {
  const RangeId unit = out[own_start];
  if (parents_.of(unit) == kNone<ThreadId>) return;
  const auto own_end = static_cast<ptrdiff_t>(out.size());
  index_.append_enclosing(parents_.of(unit), trace_.ranges[unit].time, out);
  std::rotate(out.begin() + static_cast<ptrdiff_t>(own_start), out.begin() + own_end, out.end());
}

void Attribution::append_ranges(CallId launch, std::vector<RangeId>& out) const {
  if (launch == kNone<CallId>) return;
  const Call& call = trace_.calls[launch];
  const size_t own_start = out.size();
  index_.append_enclosing(call.thread, call.time, out);
  if (out.size() > own_start) {
    prepend_inherited(own_start, out);
  } else if (parents_.of(launch) != kNone<ThreadId>) {
    index_.append_enclosing(parents_.of(launch), call.time, out);
  }
}

void Attribution::append_path(RangeId range, std::vector<RangeId>& out) const {
  const size_t own_start = out.size();
  index_.append_path(range, out);
  prepend_inherited(own_start, out);
}

// Ids rise with time, so the calls of a process are nearly sorted already, and operations ask for
// them nearly in order. A sorted list searched from the last hit beats a hash table's cache misses.
Launches find_launches(const Trace& trace) {
  if (trace.ops.empty()) return {};
  IdVector<ProcessId, std::vector<CallId>> calls(trace.processes.size());
  if (calls.size() == 1) calls.front().reserve(trace.calls.size());
  for (const CallId id : trace.calls.ids()) {
    const Call& call = trace.calls[id];
    if (call.correlation != Correlation{}) calls[trace.process_id(call.thread)].push_back(id);
  }
  // A runtime call sorts before the driver call nested in it, and so wins.
  for (std::vector<CallId>& of_process : calls) {
    sort_by(of_process, [&](CallId id) {
      return std::pair(trace.calls[id].correlation, trace.calls[id].is_driver());
    });
  }

  Launches launches;
  launches.reserve(trace.ops.size());
  IdVector<ProcessId, size_t> cursors(calls.size());
  for (const GpuOp& op : trace.ops) {
    const std::vector<CallId>& sorted = calls[trace.process_id(op)];
    size_t& at = cursors[trace.process_id(op)];
    at = partition_point_near(
        sorted, at, [&](CallId id) { return trace.calls[id].correlation < op.correlation; });
    const bool is_found =
        at < sorted.size() && trace.calls[sorted[at]].correlation == op.correlation;
    launches.push_back(is_found ? sorted[at] : kNone<CallId>);
  }
  return launches;
}

}  // namespace gpuprof::analysis
