#pragma once

#include <vector>

#include "model/trace.h"

namespace gpuprof::analysis {

/// One call's copy between two GPUs that went down to the host and up again.
struct StagedCopy {
  GpuId source;
  GpuId destination;
  int64_t bytes;
  Interval time;
  /// Two, or more if it went in pieces.
  std::vector<OpId> legs;
};

std::vector<StagedCopy> find_staged_copies(const Trace& trace);

}  // namespace gpuprof::analysis
