#include "analysis/diagnosis/host_activity.h"

#include <algorithm>

#include "base/sorting.h"

namespace gpuprof::analysis {

HostActivity::HostActivity(const Trace& trace) : calls_(trace.threads.size()) {
  // The CUDA calls, the OS calls and the library calls are numbered one after another.
  const size_t first_os = trace.calls.size();
  const size_t first_library = first_os + trace.os_calls.size();
  const auto call_at = [&](uint32_t i) __attribute__((always_inline)) {
    if (i < first_os) return trace.calls[id_at<CallId>(i)];
    if (i < first_library) return trace.os_calls[i - first_os];
    const LibraryCall& call = trace.library_calls[i - first_library];
    return Call{call.time, {}, call.thread, call.name};
  };
  const auto waits = [](LibraryCallKind kind) {
    return is_mpi(kind) || kind == LibraryCallKind::kOpenMpSyncWait ||
           kind == LibraryCallKind::kOpenMpMutexWait;
  };
  IdVector<ThreadId, std::vector<uint32_t>> numbers(calls_.size());
  for (uint32_t i = 0; i < first_library + trace.library_calls.size(); ++i) {
    if (i < first_library || waits(trace.library_calls[i - first_library].kind))
      numbers[call_at(i).thread].push_back(i);
  }
  DenseMap<StringId, CallPurpose> purposes;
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
      const auto classify = [&] { return classify_cuda_call(trace.strings[call.name]).purpose; };
      calls_[thread].push_back(
          {time, call.name, i < first_os ? purposes.get(call.name, classify) : CallPurpose::kOs});
    }
  }
}

Packed<HostActivity::Busy>::Tail HostActivity::calls_after(ThreadId thread, Nanos time) const {
  // Gaps are explained in order, so the last answer is a good place to start.
  thread_local std::array<size_t, 64> hints{};
  size_t& first = hints[index_of(thread) % hints.size()];
  const Packed<Busy>& calls = calls_[thread];
  first = partition_point_near(calls, first,
                               [time](const Busy& call) { return call.time.end <= time; });
  return {&calls, first};
}

}  // namespace gpuprof::analysis
