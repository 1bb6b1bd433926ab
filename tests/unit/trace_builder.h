#pragma once

#include <string_view>

#include "model/identities.h"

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
                NvtxType type = NvtxType::kPushPop) {
    const auto row = static_cast<uint32_t>(trace.ranges.size());
    const Range made{between(start, end),
                     thread(tid),
                     thread(tid),
                     trace.strings.intern(name),
                     {},
                     row + 1,
                     type};
    trace.table(kRange).add(&made);
    return id_at<RangeId>(row);
  }

  /// A launch call and its kernel.
  OpId kernel(int tid, Interval call, Interval run, std::string_view name = "k",
              uint32_t stream = 7) {
    const StringId id = trace.strings.intern(name);
    Kernel made{launch(tid, call, run, stream, "cudaLaunchKernel"), id, id};
    made.name = id;
    return trace.add_op(OpKind::kKernel, made);
  }

  OpId kernel(int tid, int64_t at, int64_t duration = 10) {
    return kernel(tid, between(at, at + 1), between(at + 2, at + 2 + duration));
  }

  OpId copy(int tid, Interval call, Interval run, Transfer transfer, uint32_t stream = 7) {
    static_cast<StreamEvent&>(transfer) = launch(tid, call, run, stream, "cudaMemcpyAsync");
    return trace.add_op(OpKind::kCopy, transfer);
  }

  void call(int tid, std::string_view name, Interval time, Correlation correlation = {}) {
    const Call made{time, correlation, thread(tid), trace.strings.intern(name)};
    trace.table(kCudaCall).add(&made);
  }
  void os_call(int tid, std::string_view name, Interval time) {
    const Call made{time, {}, thread(tid), trace.strings.intern(name)};
    trace.table(kOsCall).add(&made);
  }

  /// Frames are outermost first, each "function" or "function@module". Addresses are unresolved.
  StackId stack(std::initializer_list<std::string_view> frames) {
    StackId id = kNone<StackId>;
    for (const std::string_view frame : frames) {
      const size_t at = frame.find('@');
      id = trace.stacks.push(
          id, trace.stacks.add_frame(
                  {trace.strings.intern(frame.substr(0, at)),
                   trace.strings.intern(at == std::string_view::npos ? "/bin/app"
                                                                     : frame.substr(at + 1)),
                   frame.starts_with("0x")  ? kUnresolved
                   : frame.starts_with('[') ? kArtificial
                                            : 0U}));
    }
    return id;
  }
  void sample(int tid, int64_t at, std::initializer_list<std::string_view> frames) {
    trace.cpu_samples.push_back({between(at, at), thread(tid), stack(frames)});
  }

  /// Work that shares another's launch, or has none.
  void copy_without_call(Interval run, Transfer transfer, Correlation correlation = {}) {
    static_cast<StreamEvent&>(transfer) = {run, correlation,
                                           stream_on_gpu(trace.threads[thread(1)].process, 7)};
    trace.add_op(OpKind::kCopy, transfer);
  }

  Trace trace;
  /// Where the next work runs.
  uint32_t gpu = 0;

 private:
  StreamId stream_on_gpu(ProcessId process, uint32_t stream) {
    return ids_.stream({process, ids_.gpu(gpu), gpu, 1, 0, stream});
  }

  StreamEvent launch(int tid, Interval time, Interval run, uint32_t stream, std::string_view name) {
    const ThreadId caller = thread(tid);
    const ProcessId process = trace.threads[caller].process;
    // Counted for each process, so that ids collide as real ones do.
    const Correlation correlation{++last_correlation_[process]};
    call(tid, name, time, correlation);
    return {run, correlation, stream_on_gpu(process, stream)};
  }

  Identities ids_{trace};
  std::map<ProcessId, uint64_t> last_correlation_;
};

}  // namespace gpuprof
