#pragma once

#include "model/trace.h"

namespace gpuprof::analysis {

/// Which call each thread was in at any moment.
class HostActivity {
 public:
  enum class Doing : uint32_t {
    /// Queues a kernel, a memset or a graph.
    kLaunch,
    /// Records an event or makes a stream wait for one.
    kOrdering,
    kCopy,
    kSync,
    kAllocation,
    /// Loads or compiles a module or a kernel, even if within a launch.
    kLoading,
    /// A launch waits for room in the GPU's queue.
    kFullQueue,
    kOtherCuda,
    /// In MPI, UCX or SHMEM.
    kCommunication,
    /// Waits for a codec, a graphics queue or the display.
    kMedia,
    /// Blocked in the operating system or in OpenMP.
    kBlocked,
  };
  struct Busy {
    Interval time;
    StringId name;
    Doing doing;
  };

  HostActivity(const Trace& trace, const Launches& launches);

  /// The thread's outermost calls that end after `time`, in order.
  ListIterator<Packed<Busy>, Busy> calls_after(ThreadId thread, Nanos time) const {
    // Gaps are explained in order, so the last answer is a good place to start.
    thread_local std::array<size_t, 64> hints{};
    size_t& first = hints[index_of(thread) % hints.size()];
    const Packed<Busy>& calls = calls_[thread];
    first = partition_point_near(calls, first,
                                 [time](const Busy& call) { return call.time.end <= time; });
    return {&calls, first};
  }

  /// The call into a GPU library or OpenACC that the thread is in at `time`, if any, and when that
  /// stops holding. The CUDA and OS calls above lie within these.
  std::pair<StringId, Nanos> library_call_at(ThreadId thread, Nanos time) const;

 private:
  IdVector<ThreadId, Packed<Busy>> calls_;
  /// By thread and time.
  std::vector<NamedCall> library_calls_;
};

}  // namespace gpuprof::analysis
