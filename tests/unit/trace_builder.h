#pragma once

#include <string_view>

#include "trace/identities.h"

namespace gpuprof {

inline Interval between(int64_t start, int64_t end) { return {Nanos(start), Nanos(end)}; }

/// Makes up a trace. Threads are known by tid; those from 100 up belong to a second process.
class TraceBuilder {
 public:
  TraceBuilder() {
    trace.recordings.add({});
    trace.has_range_table = true;
  }

  ThreadId thread(int tid) { return ids_.thread(ids_.process(tid / 100, 1000 + tid / 100), tid); }

  RangeId range(int tid, std::string_view name, int64_t start, int64_t end,
                RangeStyle style = RangeStyle::kPushPop) {
    const auto row = static_cast<uint32_t>(trace.ranges.size() + 1);
    return trace.ranges.add({between(start, end),
                             thread(tid),
                             thread(tid),
                             trace.strings.intern(name),
                             {},
                             row,
                             0,
                             style});
  }

  /// A launch call and its kernel.
  OpId kernel(int tid, Interval call, Interval run, std::string_view name = "k",
              uint32_t stream = 7) {
    const StringId id = trace.strings.intern(name);
    return trace.add_kernel(launch(tid, call, run, stream, id), {id, id});
  }

  OpId kernel(int tid, int64_t at, int64_t duration = 10) {
    return kernel(tid, between(at, at + 1), between(at + 2, at + 2 + duration));
  }

  OpId copy(int tid, Interval call, Interval run, const Transfer& transfer, uint32_t stream = 7) {
    return trace.add_copy(launch(tid, call, run, stream, {}), transfer);
  }

  Trace trace;

 private:
  GpuOp launch(int tid, Interval call, Interval run, uint32_t stream, StringId name) {
    const ThreadId caller = thread(tid);
    const ProcessId process = trace.threads[caller].process;
    // Counted for each process, so that ids collide as real ones do.
    const Correlation correlation{++last_correlation_[process]};
    trace.calls.add({call, correlation, caller, trace.strings.intern("cudaLaunchKernel")});
    return {run, correlation, ids_.stream({process, ids_.gpu(0), 0, 1, 0, stream}), name};
  }

  Identities ids_{trace};
  std::map<ProcessId, uint64_t> last_correlation_;
};

}  // namespace gpuprof
