#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/text/units.h"

/// A known workload, written against the driver API and PTX so that it needs no toolkit.
namespace gpuprof::machine::selftest {

inline constexpr unsigned kBlocks = 256;
inline constexpr unsigned kThreadsPerBlock = 128;
inline constexpr size_t kBytes = size_t{kBlocks} * kThreadsPerBlock * sizeof(uint32_t);
inline constexpr int kAddLaunches = 100;
inline constexpr int kGraphNodes = 3;
inline constexpr int kGraphLaunches = 2;
/// Long enough for the collector's timer to flush CUPTI meanwhile.
inline constexpr std::chrono::milliseconds kCaptureTime{300};
inline constexpr int kTimedLaunches = 4;
inline constexpr int kThreads = 4;
inline constexpr int kLaunchesPerThread = 25;
inline constexpr int kRuntimeMemsets = 5;
/// Half before the fork and half after.
inline constexpr int kForkLaunches = 10;
/// Before, in and after the capture window.
inline constexpr int kWindowLaunches = 20;

/// What the workload saw for itself. Each text is empty if all went well.
struct WorkloadReport {
  void serialize(auto& archive) {
    archive(capture_failure, fork_failure, why_no_runtime, event_timings);
  }

  std::string capture_failure;
  std::string fork_failure;
  std::string why_no_runtime;
  /// How long CUDA events say that each timed launch took.
  std::vector<Nanos> event_timings;
};

/// It holds its context for at least `shortest_life`, so that NVML's samples see it.
WorkloadReport run_workload(const std::string& collector_path, Nanos shortest_life);

/// Launches around cuProfilerStart and cuProfilerStop.
void run_window_workload();

/// Makes SIGALRM end this process after that long, whatever it inherited.
void set_time_limit(Nanos limit);

}  // namespace gpuprof::machine::selftest
