#include "analysis/pytorch/memory_peak.h"

#include "analysis/core/memory_use.h"
#include "analysis/pytorch/range_names.h"

namespace gpuprof::analysis {
namespace {

std::string_view phase_around(const Analysis& analysis, RangeId range) {
  for (; range != kNone<RangeId>; range = analysis.range_index().parent(range)) {
    switch (analysis.pytorch_roles().of(analysis.trace().ranges[range])) {
      case PytorchRole::kBackwardNode:
      case PytorchRole::kBackwardPass: return "backward";
      case PytorchRole::kOptimizer: return "optimizer";
      case PytorchRole::kLoader: return "loader";
      default: break;
    }
  }
  return {};
}

MemoryPeak::Share share_of_allocation(const Analysis& analysis, const TensorMemory& event) {
  const Trace& trace = analysis.trace();
  const RangeId range = analysis.range_index().innermost(event.thread, event.time);
  const RangeId called = analysis.pytorch_roles().called_operator(analysis.range_index(), range);
  MemoryPeak::Share share{
      analysis.modules().at(event.thread, event.time.start),
      called == kNone<RangeId> ? "" : operator_name(trace.strings[trace.ranges[called].name]),
      phase_around(analysis, range), event.bytes, 1};
  if (share.phase.empty() && share.work.module != kNone<ModuleId>)
    share.phase = share.work.is_backward ? "backward" : "forward";
  return share;
}

void add_shares(const Analysis& analysis, std::span<const TensorMemory> events, MemoryPeak& peak) {
  std::map<uint64_t, const TensorMemory*> live;
  for (const TensorMemory& event : events) {
    if (event.address == 0) return;
    event.bytes < 0 ? void(live.erase(event.address)) : void(live[event.address] = &event);
  }
  std::map<std::tuple<ModuleId, std::string_view, std::string_view>, MemoryPeak::Share> sums;
  int64_t known = 0;
  for (const auto& [address, event] : live) {
    const MemoryPeak::Share share = share_of_allocation(analysis, *event);
    const auto [sum, is_new] =
        sums.try_emplace({share.work.module, share.called, share.phase}, share);
    if (!is_new) add_to(sum->second.bytes, share.bytes), ++sum->second.allocations;
    add_to(known, share.bytes);
  }
  peak.shares = mapped(sums, [](const auto& sum) { return sum.second; });
  sort_largest_first(peak.shares, [](const MemoryPeak::Share& share) { return share.bytes; });
  peak.earlier_bytes = std::max<int64_t>(peak.allocated - known, 0);
}

}  // namespace

std::vector<MemoryPeak> find_memory_peaks(const Analysis& analysis) {
  std::vector<MemoryPeak> peaks;
  for (const TensorPool& pool : find_tensor_pools(analysis.trace())) {
    if (pool.peak_bytes == 0) continue;
    const TensorMemory& last = pool.events[pool.peak];
    MemoryPeak& peak =
        peaks.emplace_back(MemoryPeak{last.gpu, last.process, last.time.start, pool.peak_bytes});
    // The host's allocator keeps nothing, and says zero.
    if (last.reserved > 0) {
      peak.reserved = last.reserved;
      peak.most_reserved = std::ranges::max(pool.events, {}, &TensorMemory::reserved).reserved;
    }
    peak.last = share_of_allocation(analysis, last);
    add_shares(analysis, std::span(pool.events).first(pool.peak + 1), peak);
  }
  sort_by(peaks, [](const MemoryPeak& peak) { return std::pair(peak.gpu, -peak.allocated); });
  return peaks;
}

}  // namespace gpuprof::analysis
