#pragma once

#include <set>

#include "analysis/elapsed/breakdown.h"

namespace gpuprof::analysis {

/// The GPUs that one process drives, with the other processes that use them: usually one rank.
/// It is busy while any of its GPUs is.
struct GpuGroup {
  std::vector<const GpuAccount*> gpus;
  std::set<RecordingId> recordings;
  /// The one with the most GPU time.
  ProcessId main_process{};
  /// From the first launch to the end of the last operation.
  Interval span = Interval::nothing();
  /// When it communicates and does not compute, and so may be waiting for another group.
  IntervalSet waits;
};

std::vector<GpuGroup> group_gpus(const Analysis& analysis, const std::vector<GpuAccount>& gpus);

/// Gives each moment of `time`, which holds the group's span, to one component.
void add_gpu_time(const Analysis& analysis, const GpuGroup& group, Interval time,
                  PeriodMeter& meter);

}  // namespace gpuprof::analysis
