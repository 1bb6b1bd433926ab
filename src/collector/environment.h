#pragma once

// The collector reaches a process through its environment. These notice when that chain breaks.

#include <atomic>

namespace gpuprof::collector {

/// Set when NVTX or the driver has used its variable to load the collector.
inline std::atomic<bool> has_nvtx_attached = false;
inline std::atomic<bool> has_cuda_attached = false;

/// Counts the process if it has removed a variable that was still to be used.
void check_own_environment();

}  // namespace gpuprof::collector
