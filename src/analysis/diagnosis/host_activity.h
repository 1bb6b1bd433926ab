#pragma once

#include "events/cuda_calls.h"
#include "model/trace.h"

namespace gpuprof::analysis {

/// Which call each thread was in at any moment.
class HostActivity {
 public:
  struct Busy {
    Interval time;
    StringId name;
    CallPurpose purpose;
  };

  explicit HostActivity(const Trace& trace);

  /// The thread's outermost calls that end after `time`, in order.
  Packed<Busy>::Tail calls_after(ThreadId thread, Nanos time) const;

 private:
  IdVector<ThreadId, Packed<Busy>> calls_;
};

}  // namespace gpuprof::analysis
