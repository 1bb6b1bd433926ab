#include "analysis/diagnosis/host_activity.h"

#include "analysis/core/communication_calls.h"
#include "analysis/core/intervals.h"
#include "analysis/core/library_use.h"
#include "base/text/text.h"
#include "events/cuda_calls.h"
#include "model/graphics.h"

namespace gpuprof::analysis {
namespace {

using namespace std::chrono_literals;
using Doing = HostActivity::Doing;

Doing doing_of(std::string_view name) {
  const CudaCallFacts facts = classify_cuda_call(name);
  switch (facts.purpose) {
    case CallPurpose::kEnqueue:
      return facts.has(kStartsGpuWork) ? Doing::kLaunch : Doing::kOrdering;
    case CallPurpose::kSync: return Doing::kSync;
    case CallPurpose::kAllocation: return Doing::kAllocation;
    case CallPurpose::kCopy: return Doing::kCopy;
    default:
      return contains_any(name, {"ModuleLoad", "LibraryLoad"}) ? Doing::kLoading
                                                               : Doing::kOtherCuda;
  }
}

/// Tells why a launch was slow.
class SlowLaunches {
 public:
  SlowLaunches(const Trace& trace, const Launches& launches)
      : loading_(trace.threads.size()), full_queue_(trace.threads.size()) {
    // Older versions of nsys give only the name.
    trace.for_each<Overhead>(kCudaOverhead, [&](const Overhead& overhead) {
      const std::string name = to_lower(trace.strings[overhead.name]);
      if (overhead.type == OverheadType::kCommandBufferFull || contains(name, "buffer full"))
        full_queue_[overhead.thread].push_back(overhead.time);
      else if (contains_any(name, {"loading", "compil"}))
        loading_[overhead.thread].push_back(overhead.time);
    });
    for (auto* sets : {&loading_, &full_queue_}) {
      for (IntervalSet& set : *sets) set = union_of(std::move(set));
    }
    IdVector<StringId, CallId> first(trace.strings.size(), kNone<CallId>);
    for (const OpId id : trace.ops.ids()) {
      if (const GpuOp op = trace.ops[id]; op.kind == OpKind::kKernel)
        first[op.name] = std::min(first[op.name], launches[id]);
    }
    for (const CallId call : first) {
      if (call != kNone<CallId>) first_launches_.insert(call);
    }
  }

  Doing explain(CallId id, const Call& call) const {
    constexpr Nanos kUsualLaunch = 20us;
    // Where no record says so, these are taken to load their kernel.
    constexpr Nanos kSlowFirstLaunch = 100us;
    constexpr Nanos kSlowLaunch = 1ms;
    const Nanos length = call.time.duration();
    if (length <= kUsualLaunch) return Doing::kLaunch;
    if (overlap(full_queue_[call.thread], call.time) > length / 2) return Doing::kFullQueue;
    const bool loads = overlap(loading_[call.thread], call.time) > length / 2 ||
                       length > (first_launches_.find(id) ? kSlowFirstLaunch : kSlowLaunch);
    return loads ? Doing::kLoading : Doing::kLaunch;
  }

 private:
  IdVector<ThreadId, IntervalSet> loading_;
  IdVector<ThreadId, IntervalSet> full_queue_;
  DenseIndex<CallId> first_launches_;
};

std::vector<NamedCall> calls_into_libraries(const Trace& trace) {
  std::vector<NamedCall> calls = trace.openacc;
  for (const LibraryCall& call : trace.library_calls) {
    if (!is_mpi(call.kind) && !is_openmp(call.kind))
      calls.push_back({call.time, call.thread, call.name});
  }
  trace.for_each<UcxEvent>(kUcxCall, [&](const UcxEvent& call) {
    if (is_ucx_setup(trace.strings[call.name]))
      calls.push_back({call.time, call.thread, call.name});
  });
  for (const std::string_view domain :
       {kCublasDomain, kCudnnDomain, kCusparseDomain, kCusolverDomain, kCudlaDomain}) {
    if (!has_domain(trace, domain)) continue;
    for (const LibraryUse& use : outermost_library_calls(trace, domain, std::nullopt))
      calls.push_back({use.time, use.thread, use.name});
  }
  keep_outermost(calls);
  return calls;
}

void append_media_waits(const Trace& trace, std::vector<NamedCall>& waits) {
  GraphicsPurposes purpose_of(trace);
  const auto add = [&](const auto& call) {
    if (is_wait(purpose_of(call.name))) waits.push_back({call.time, call.thread, call.name});
  };
  for (const Kind* kind : kGraphicsCallKinds) trace.for_each<GraphicsEvent>(*kind, add);
  for (const Kind* kind : kVideoKinds) trace.for_each<VideoCall>(*kind, add);
}

}  // namespace

std::pair<StringId, Nanos> HostActivity::library_call_at(ThreadId thread, Nanos time) const {
  const auto next = std::ranges::partition_point(library_calls_, [&](const NamedCall& call) {
    return std::pair(call.thread, call.time.end) <= std::pair(thread, time);
  });
  if (next == library_calls_.end() || next->thread != thread) return {{}, Nanos::max()};
  return next->time.start <= time ? std::pair(next->name, next->time.end)
                                  : std::pair(StringId{}, next->time.start);
}

HostActivity::HostActivity(const Trace& trace, const Launches& launches)
    : calls_(trace.threads.size()), library_calls_(calls_into_libraries(trace)) {
  // The CUDA calls, the OS calls, the communication and the waits for OpenMP and for media are
  // numbered in that order.
  std::vector<NamedCall> waits = communication_calls(trace);
  const size_t first_os = trace.calls.size();
  const size_t first_wait = first_os + trace.os_calls.size();
  const size_t first_openmp = first_wait + waits.size();
  for (const LibraryCall& call : trace.library_calls) {
    if (call.kind == LibraryCallKind::kOpenMpSyncWait ||
        call.kind == LibraryCallKind::kOpenMpMutexWait)
      waits.push_back({call.time, call.thread, call.name});
  }
  const size_t first_media = first_wait + waits.size();
  append_media_waits(trace, waits);
  const auto call_at = [&](uint32_t i) __attribute__((always_inline)) {
    if (i < first_os) return trace.calls[id_at<CallId>(i)];
    if (i < first_wait) return trace.os_calls[i - first_os];
    const NamedCall& call = waits[i - first_wait];
    return Call{call.time, {}, call.thread, call.name};
  };
  IdVector<ThreadId, std::vector<uint32_t>> numbers(calls_.size());
  for (uint32_t i = 0; i < first_wait + waits.size(); ++i) numbers[call_at(i).thread].push_back(i);
  const SlowLaunches slow(trace, launches);
  DenseMap<StringId, Doing> by_name;
  const auto doing_in = [&](uint32_t i, const Call& call) {
    if (i >= first_media) return Doing::kMedia;
    if (i >= first_os)
      return i >= first_wait && i < first_openmp ? Doing::kCommunication : Doing::kBlocked;
    const Doing doing = by_name.get(call.name, [&] { return doing_of(trace.strings[call.name]); });
    return doing == Doing::kLaunch ? slow.explain(id_at<CallId>(i), call) : doing;
  };
  for (const ThreadId thread : calls_.ids()) {
    sort_with(numbers[thread], [&](uint32_t a, uint32_t b) {
      return outer_first(call_at(a).time, call_at(b).time);
    });
    Nanos busy_until = Nanos::min();
    for (const uint32_t i : std::exchange(numbers[thread], {})) {
      const Call call = call_at(i);
      const Interval time{std::max(call.time.start, busy_until), call.time.end};
      if (time.start >= time.end) continue;
      busy_until = time.end;
      calls_[thread].push_back({time, call.name, doing_in(i, call)});
    }
  }
}

}  // namespace gpuprof::analysis
