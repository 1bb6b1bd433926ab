#pragma once

#include "analysis/pytorch/modules.h"

namespace gpuprof::analysis {

/// The moment when PyTorch's allocator had handed out most, for one device and process.
struct MemoryPeak {
  /// The tensors alive then that were allocated in one place.
  struct Share {
    ModuleWork work;
    /// The operator that the program called, or empty.
    std::string_view called;
    /// "forward", "backward", "optimizer", "loader", or empty.
    std::string_view phase;
    int64_t bytes = 0;
    int64_t allocations = 0;
  };

  /// kNone for the host.
  GpuId gpu;
  ProcessId process;
  Nanos time;
  int64_t allocated;
  /// What the allocator held then, and the most that it ever held.
  std::optional<int64_t> reserved = std::nullopt;
  std::optional<int64_t> most_reserved = std::nullopt;
  /// The allocation that reached the peak.
  Share last = {};
  /// Largest first. Empty if the trace has no addresses to match frees by.
  std::vector<Share> shares = {};
  /// What was allocated before the trace began.
  int64_t earlier_bytes = 0;
};

/// GPUs first, and then the largest. The trace should have kTensorMemory and what Modules needs.
std::vector<MemoryPeak> find_memory_peaks(const Analysis& analysis);

}  // namespace gpuprof::analysis
