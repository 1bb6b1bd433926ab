#pragma once

#include <optional>
#include <span>
#include <vector>

#include "analysis/core/analysis.h"

namespace gpuprof::analysis {

enum class CallKind : uint8_t {
  /// Puts work or an event on a stream.
  kEnqueue,
  kSync,
  kAllocation,
  kCopy,
  kOtherCuda,
  /// A blocking call into the operating system, any call into MPI, or a wait in OpenMP.
  kOs,
};

/// Of a CUDA or HIP function, by its name.
CallKind cuda_call_kind(std::string_view name);

/// What each thread was doing at any moment: in which call, and in which region.
class HostActivity {
 public:
  struct Busy {
    Interval time;
    StringId name;
    CallKind kind;
  };
  /// Lasts until the next one.
  struct Place {
    Nanos from;
    RegionId region;
  };

  explicit HostActivity(const Analysis& analysis);

  /// The thread's outermost calls that end after `time`, in order.
  std::span<const Busy> calls_after(ThreadId thread, Nanos time) const;
  /// The thread's innermost region at `time`, and when that stops holding.
  std::pair<RegionId, Nanos> region_at(ThreadId thread, Nanos time) const;

 private:
  void gather_calls(const Trace& trace);
  void gather_places(const Analysis& analysis);

  IdVector<ThreadId, std::vector<Busy>> calls_;
  IdVector<ThreadId, std::vector<Place>> places_;
};

}  // namespace gpuprof::analysis
