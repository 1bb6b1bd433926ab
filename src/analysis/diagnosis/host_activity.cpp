#include "analysis/diagnosis/host_activity.h"

#include <algorithm>

#include "analysis/core/ordering.h"
#include "base/text.h"

namespace gpuprof::analysis {

CallKind cuda_call_kind(std::string_view name) {
  if (contains(name, "Synchronize")) return CallKind::kSync;
  if (contains(name, "Graph"))
    return contains(name, "Launch") ? CallKind::kEnqueue : CallKind::kOtherCuda;
  if (contains(name, "Memcpy")) return CallKind::kCopy;
  if (contains_any(name, {"Malloc", "Free", "Alloc", "MemCreate", "MemRelease", "MemMap",
                          "MemUnmap", "MemSetAccess", "HostRegister", "HostUnregister"}))
    return CallKind::kAllocation;
  return contains_any(name, {"Launch", "Memset", "EventRecord", "WaitEvent"})
             ? CallKind::kEnqueue
             : CallKind::kOtherCuda;
}

HostActivity::HostActivity(const Analysis& analysis)
    : calls_(analysis.trace().threads.size()), places_(calls_.size()) {
  parallel_for(2, [&](size_t half) {
    half == 0 ? gather_places(analysis) : gather_calls(analysis.trace());
  });
}

void HostActivity::gather_calls(const Trace& trace) {
  IdVector<ThreadId, size_t> counts(calls_.size());
  for (const Call& call : trace.calls) ++counts[call.thread];
  for (const ThreadId thread : calls_.ids()) calls_[thread].reserve(counts[thread]);

  DenseMap<StringId, CallKind> kinds;
  for (const Call& call : trace.calls) {
    const CallKind kind =
        kinds.get(call.name, [&] { return cuda_call_kind(trace.strings[call.name]); });
    calls_[call.thread].push_back({call.time, call.name, kind});
  }
  for (const Call& call : trace.os_calls)
    calls_[call.thread].push_back({call.time, call.name, CallKind::kOs});
  for (const LibraryCall& call : trace.library_calls) {
    if (is_mpi(call.kind) || call.kind == LibraryCallKind::kOpenMpSyncWait ||
        call.kind == LibraryCallKind::kOpenMpMutexWait)
      calls_[call.thread].push_back({call.time, call.name, CallKind::kOs});
  }

  for (std::vector<Busy>& calls : calls_) {
    sort_nearly_sorted(calls,
                       [](const Busy& a, const Busy& b) { return outer_first(a.time, b.time); });
    size_t kept = 0;
    for (Busy call : calls) {
      if (kept > 0) call.time.start = std::max(call.time.start, calls[kept - 1].time.end);
      if (call.time.start < call.time.end) calls[kept++] = call;
    }
    calls.resize(kept);
  }
}

void HostActivity::gather_places(const Analysis& analysis) {
  const Trace& trace = analysis.trace();
  const RegionTree& tree = analysis.regions();
  for (const ThreadId thread : places_.ids()) {
    const std::span<const RangeId> ranges = analysis.range_index().ranges_of(thread);
    std::vector<Place>& places = places_[thread];
    places.reserve(2 * ranges.size() + 1);
    places.push_back({Nanos::min(), kRootRegion});
    std::vector<RangeId> open;
    const auto close_until = [&](Nanos time) {
      while (!open.empty() && trace.ranges[open.back()].time.end <= time) {
        // One that overlaps another in part has ended before that one does.
        const Nanos end = std::max(trace.ranges[open.back()].time.end, places.back().from);
        open.pop_back();
        places.push_back({end, open.empty() ? kRootRegion : tree.range_regions[open.back()]});
      }
    };
    for (const RangeId range : ranges) {
      close_until(trace.ranges[range].time.start);
      places.push_back({trace.ranges[range].time.start, tree.range_regions[range]});
      open.push_back(range);
    }
    close_until(Nanos::max());
  }
}

std::span<const HostActivity::Busy> HostActivity::calls_after(ThreadId thread, Nanos time) const {
  const std::vector<Busy>& calls = calls_[thread];
  return {std::partition_point(calls.begin(), calls.end(),
                               [time](const Busy& call) { return call.time.end <= time; }),
          calls.end()};
}

std::pair<RegionId, Nanos> HostActivity::region_at(ThreadId thread, Nanos time) const {
  const std::vector<Place>& places = places_[thread];
  const auto next = std::partition_point(places.begin(), places.end(),
                                         [time](const Place& place) { return place.from <= time; });
  return {std::prev(next)->region, next == places.end() ? Nanos::max() : next->from};
}

}  // namespace gpuprof::analysis
