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

/// The copies to and from the host that only carry an MPI message, in order of their ids: those
/// that MPI makes itself, and those that are as large, and about as frequent, as the thread's
/// messages.
std::vector<OpId> find_mpi_staging(const Trace& trace, const Launches& launches);

}  // namespace gpuprof::analysis
