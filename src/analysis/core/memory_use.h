#pragma once

#include <vector>

#include "analysis/core/analysis.h"

namespace gpuprof::analysis {

/// The allocations of one kind of memory on one GPU, or on the host.
struct MemoryUse {
  /// Allocations that were made in one region and never freed.
  struct Leftover {
    RegionId region = kRootRegion;
    int64_t allocations = 0;
    int64_t bytes = 0;
  };

  /// kNone for the host.
  GpuId gpu;
  MemoryKind kind;
  int64_t allocations = 0;
  int64_t allocated_bytes = 0;
  /// Of what was allocated before the recording, which counts in no other figure.
  int64_t earlier_frees = 0;
  int64_t peak_bytes = 0;
  Nanos peak_time{};
  RegionId peak_region = kRootRegion;
  /// Largest first.
  std::vector<Leftover> leftovers = {};
  /// The bytes in use after each event.
  std::vector<Counter::Sample> level = {};
  /// True for what PyTorch's allocator handed out. Then `level` is empty.
  bool is_tensors = false;
};

/// What PyTorch's allocator did for one device and process.
struct TensorPool {
  /// In order.
  std::vector<TensorMemory> events;
  /// The first event that reaches `peak_bytes`.
  size_t peak = 0;
  int64_t peak_bytes = 0;
};

std::vector<TensorPool> find_tensor_pools(const Trace& trace);

/// The trace must have kMemory and kAttribution.
std::vector<MemoryUse> measure_memory(const Analysis& analysis);
/// The same from a PyTorch trace's events, for each device and process.
std::vector<MemoryUse> measure_tensor_memory(const Analysis& analysis);

}  // namespace gpuprof::analysis
