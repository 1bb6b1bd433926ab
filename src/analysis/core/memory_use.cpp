#include "analysis/core/memory_use.h"

namespace gpuprof::analysis {
namespace {

/// The region of the call behind each event.
std::vector<RegionId> regions_of_memory_events(const Analysis& analysis) {
  const Trace& trace = analysis.trace();
  const auto key = [](ProcessId process, Correlation id) {
    return std::array<uint64_t, 2>{index_of(process), static_cast<uint64_t>(id)};
  };
  DenseIndex<std::array<uint64_t, 2>> wanted;
  for (const MemoryEvent& event : trace.memory_events)
    wanted.insert(key(event.process, event.correlation));
  std::vector<RegionId> of_calls(wanted.size(), kRootRegion);
  for (const CallId id : trace.calls.ids()) {
    const Call& call = trace.calls[id];
    const auto found = wanted.find(key(trace.process_id(call.thread), call.correlation));
    if (!found || call.correlation == Correlation{}) continue;
    const RangeId range = analysis.attribution().innermost(id);
    if (range != kNone<RangeId>) of_calls[*found] = analysis.regions().range_regions[range];
  }
  return mapped(trace.memory_events, [&](const MemoryEvent& event) {
    return of_calls[*wanted.find(key(event.process, event.correlation))];
  });
}

MemoryUse measure_tensors(const Analysis& analysis, const TensorPool& pool) {
  const std::vector<TensorMemory>& events = pool.events;
  const GpuId gpu = events[0].gpu;
  MemoryUse use{.gpu = gpu,
                .kind = gpu == kNone<GpuId> ? MemoryKind::kPageable : MemoryKind::kDevice,
                .is_tensors = true};
  const auto region_of = [&](const TensorMemory& event) {
    return analysis.region_at(event.thread, event.time.start).first;
  };
  std::map<uint64_t, const TensorMemory*> live;
  for (const TensorMemory& event : events) {
    if (event.bytes < 0) {
      if (event.address != 0 && live.erase(event.address) == 0) ++use.earlier_frees;
      continue;
    }
    ++use.allocations;
    add_to(use.allocated_bytes, event.bytes);
    if (event.address != 0) live[event.address] = &event;
  }
  if (pool.peak_bytes > 0)
    std::tie(use.peak_bytes, use.peak_time, use.peak_region) =
        std::tuple(pool.peak_bytes, events[pool.peak].time.start, region_of(events[pool.peak]));
  std::map<RegionId, MemoryUse::Leftover> leftovers;
  for (const auto& [address, event] : live) {
    MemoryUse::Leftover& sum = leftovers[region_of(*event)];
    sum = {region_of(*event), sum.allocations + 1, saturating_sum(sum.bytes, event->bytes)};
  }
  for (const auto& [region, leftover] : leftovers) use.leftovers.push_back(leftover);
  sort_largest_first(use.leftovers, [](auto& leftover) { return leftover.bytes; });
  return use;
}

}  // namespace

std::vector<TensorPool> find_tensor_pools(const Trace& trace) {
  std::map<std::pair<GpuId, ProcessId>, TensorPool> by_place;
  for (const TensorMemory& event : Events<TensorMemory, kTensorMemory>(trace.table(kTensorMemory)))
    by_place[{event.gpu, event.process}].events.push_back(event);
  std::vector<TensorPool> pools;
  for (auto& [place, pool] : by_place) {
    sort_by(pool.events, [](const TensorMemory& event) { return event.time.start; });
    int64_t in_use = 0;
    for (const TensorMemory& event : pool.events) {
      // The allocator's own total also has what it handed out before the trace.
      in_use = event.allocated >= 0 ? event.allocated
                                    : std::max<int64_t>(saturating_sum(in_use, event.bytes), 0);
      if (event.bytes >= 0 && in_use > pool.peak_bytes)
        pool.peak_bytes = in_use, pool.peak = &event - pool.events.data();
    }
    pools.push_back(std::move(pool));
  }
  return pools;
}

std::vector<MemoryUse> measure_tensor_memory(const Analysis& analysis) {
  return mapped(find_tensor_pools(analysis.trace()),
                [&](const TensorPool& pool) { return measure_tensors(analysis, pool); });
}

std::vector<MemoryUse> measure_memory(const Analysis& analysis) {
  const auto& events = analysis.trace().memory_events;
  if (events.empty()) return {};
  const std::vector<RegionId> regions = regions_of_memory_events(analysis);
  struct Pool {
    MemoryUse use;
    int64_t in_use = 0;
  };
  std::map<std::pair<GpuId, MemoryKind>, Pool> pools;
  const auto pool_of = [&pools](const MemoryEvent& event) -> Pool& {
    return pools.try_emplace({event.gpu, event.kind}, Pool{{event.gpu, event.kind}}).first->second;
  };
  // A free is matched by its address, since another device's context can make it.
  std::map<std::pair<ProcessId, uint64_t>, uint32_t> live;
  const auto release = [&](auto allocation, Nanos time) {
    Pool& pool = pool_of(events[allocation->second]);
    pool.in_use = std::max<int64_t>(pool.in_use - events[allocation->second].bytes, 0);
    pool.use.level.push_back({time, static_cast<double>(pool.in_use)});
    live.erase(allocation);
  };
  for (const uint32_t i : ids_by(events.size(), [&](uint32_t i) { return events[i].time.start; })) {
    const MemoryEvent& event = events[i];
    const auto earlier = live.find({event.process, event.address});
    if (event.is_free() && earlier == live.end()) ++pool_of(event).use.earlier_frees;
    // An address that is handed out again was freed, as when a context is destroyed.
    if (earlier != live.end()) release(earlier, event.time.start);
    if (event.is_free()) continue;
    live[{event.process, event.address}] = i;
    auto& [use, in_use] = pool_of(event);
    ++use.allocations;
    add_to(use.allocated_bytes, event.bytes);
    add_to(in_use, event.bytes);
    use.level.push_back({event.time.start, static_cast<double>(in_use)});
    if (in_use > use.peak_bytes)
      std::tie(use.peak_bytes, use.peak_time, use.peak_region) =
          std::tuple(in_use, event.time.start, regions[i]);
  }

  std::map<std::pair<Pool*, RegionId>, MemoryUse::Leftover> leftovers;
  for (const auto& [place, i] : live) {
    MemoryUse::Leftover& sum = leftovers[{&pool_of(events[i]), regions[i]}];
    sum = {regions[i], sum.allocations + 1, saturating_sum(sum.bytes, events[i].bytes)};
  }
  for (const auto& [place, leftover] : leftovers) place.first->use.leftovers.push_back(leftover);
  std::vector<MemoryUse> uses;
  for (auto& [key, pool] : pools) {
    sort_largest_first(pool.use.leftovers, [](auto& leftover) { return leftover.bytes; });
    uses.push_back(std::move(pool.use));
  }
  return uses;
}

}  // namespace gpuprof::analysis
