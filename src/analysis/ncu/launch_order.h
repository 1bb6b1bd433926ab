#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/attribution/attribution.h"

namespace gpuprof::analysis {

/// Where a launch stands among the launches of its kernel, as Nsight Compute counts them.
struct LaunchPlace {
  /// Those that the trace shows in the same process.
  int64_t earlier_launches = 0;
  /// The count starts at cudaProfilerStart, and not at the start of the program.
  bool counts_from_profiler_start = false;
  /// The program calls cudaProfilerStop, which would end a count from the start of the program.
  bool stops_profiler = false;
  /// Why the count may not be the run's own, a sentence each. Empty if it is.
  std::vector<std::string> doubts;
};

/// Works out launch counts in a whole trace, not a selection.
class LaunchOrder {
 public:
  explicit LaunchOrder(const Trace& trace);

  /// `matches` are all the launches of the kernel, in any process.
  LaunchPlace place_of(const GpuOp& launch, std::span<const OpId> matches) const;

 private:
  struct ProcessHistory {
    std::optional<Call> first_call;
    Nanos first_profiler_stop = Nanos::max();
    Nanos first_whole_graph = Nanos::max();
    bool has_kernels = false;
  };

  void check_capture_start(ProcessId process, LaunchPlace& place) const;
  bool shares_recording(ProcessId process) const;

  const Trace& trace_;
  Lazy<Launches> launches_;
  IdVector<ProcessId, ProcessHistory> processes_;
};

}  // namespace gpuprof::analysis
