#include "analysis/core/attribution.h"

#include <algorithm>

#include "analysis/core/intervals.h"
#include "analysis/core/ordering.h"

namespace gpuprof::analysis {

Attribution::Attribution(const Trace& trace, const Launches& launches, const RangeIndex& index,
                         bool same_thread)
    : trace_(trace), index_(index) {
  if (trace.parent_threads) {
    parent_threads_ = *trace.parent_threads;
  } else if (!same_thread && !launches.empty() && !trace.ranges.empty() &&
             trace.threads.size() > 1) {
    find_parent_threads(launches);
  }
}

void Attribution::find_parent_threads(const Launches& launches) {
  parent_threads_.of_ranges.assign(trace_.ranges.size(), kNone<ThreadId>);
  parent_threads_.of_calls.assign(trace_.calls.size(), kNone<ThreadId>);
  launch_times_.resize(trace_.threads.size());
  IdVector<ProcessId, std::vector<Unit>> units(trace_.processes.size());
  IdVector<ProcessId, std::vector<Unit>> outermost(trace_.processes.size());

  std::vector<bool> is_launch(trace_.calls.size());
  for (const CallId id : launches) {
    if (id != kNone<CallId>) is_launch[index_of(id)] = true;
  }
  for (const CallId id : trace_.calls.ids()) {
    if (!is_launch[index_of(id)]) continue;
    const Call& call = trace_.calls[id];
    launch_times_[call.thread].push_back(call.time);
    if (index_.innermost(call.thread, call.time) == kNone<RangeId>) {
      units[trace_.threads[call.thread].process].push_back(
          {call.time, call.thread, &parent_threads_.of_calls[id]});
    }
  }
  for (const ThreadId thread : trace_.threads.ids()) {
    launch_times_[thread] = union_of(std::move(launch_times_[thread]));
    const ProcessId process = trace_.threads[thread].process;
    for (const RangeId id : index_.ranges_of(thread)) {
      if (index_.parent(id) != kNone<RangeId>) continue;
      const Unit unit{trace_.ranges[id].time, thread, &parent_threads_.of_ranges[id]};
      outermost[process].push_back(unit);
      // The ranges of a thread that never launches, such as a data loader, stay its own.
      if (!launch_times_[thread].empty()) units[process].push_back(unit);
    }
  }
  for (const ProcessId process : trace_.processes.ids())
    match_units(units[process], outermost[process]);
}

void Attribution::match_units(std::vector<Unit>& units, std::vector<Unit>& outermost) const {
  const auto by_start = [](const Unit& a, const Unit& b) { return a.time.start < b.time.start; };
  sort_nearly_sorted(units, by_start);
  sort_nearly_sorted(outermost, by_start);
  std::vector<const Unit*> open;
  auto next = outermost.begin();
  for (const Unit& unit : units) {
    for (; next != outermost.end() && next->time.start <= unit.time.start; ++next)
      open.push_back(&*next);
    std::erase_if(open, [&](const Unit* range) { return range->time.end < unit.time.start; });
    ThreadId parent_thread = kNone<ThreadId>;
    for (const Unit* range : open) {
      const ThreadId thread = range->thread;
      if (thread == unit.thread || thread == parent_thread || !range->time.contains(unit.time) ||
          launches_during(thread, unit.time))
        continue;
      const bool is_second = parent_thread != kNone<ThreadId>;
      parent_thread = is_second ? kNone<ThreadId> : thread;
      if (is_second) break;
    }
    *unit.parent_thread = parent_thread;
  }
}

bool Attribution::launches_during(ThreadId thread, Interval time) const {
  const std::vector<Interval>& launches = launch_times_[thread];
  const auto first = std::partition_point(
      launches.begin(), launches.end(), [&](Interval launch) { return launch.end <= time.start; });
  return first != launches.end() && first->start < time.end;
}

void Attribution::prepend_inherited(size_t own_start, std::vector<RangeId>& out) const {
  const RangeId unit = out[own_start];
  if (parent_threads_.of_ranges.empty() || parent_threads_.of_ranges[unit] == kNone<ThreadId>)
    return;
  const auto own_end = static_cast<ptrdiff_t>(out.size());
  index_.append_enclosing(parent_threads_.of_ranges[unit], trace_.ranges[unit].time, out);
  std::rotate(out.begin() + static_cast<ptrdiff_t>(own_start), out.begin() + own_end, out.end());
}

void Attribution::append_ranges(CallId launch, std::vector<RangeId>& out) const {
  if (launch == kNone<CallId>) return;
  const Call& call = trace_.calls[launch];
  const size_t own_start = out.size();
  index_.append_enclosing(call.thread, call.time, out);
  if (out.size() > own_start) {
    prepend_inherited(own_start, out);
  } else if (!parent_threads_.of_calls.empty() &&
             parent_threads_.of_calls[launch] != kNone<ThreadId>) {
    index_.append_enclosing(parent_threads_.of_calls[launch], call.time, out);
  }
}

void Attribution::append_path(RangeId range, std::vector<RangeId>& out) const {
  const size_t own_start = out.size();
  index_.append_path(range, out);
  prepend_inherited(own_start, out);
}

}  // namespace gpuprof::analysis
