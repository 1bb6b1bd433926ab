#pragma once

#include <optional>
#include <string_view>

#include "analysis/kernels/gpu_limits.h"
#include "events/gpu_work.h"

namespace gpuprof::analysis {

inline constexpr int64_t kWarpThreads = 32;

/// What a launch asks of the GPU.
struct LaunchShape {
  int64_t blocks = 0;
  // Of each block.
  int64_t threads = 0;
  int64_t shared_bytes = 0;
  /// Of each thread.
  int64_t registers = 0;

  auto operator<=>(const LaunchShape&) const = default;
};

/// The kernel must have been loaded with kKernelDetails.
LaunchShape shape_of(const Kernel& kernel);

/// What keeps more warps off an SM. kNothing at full occupancy.
enum class OccupancyLimiter : uint8_t { kNothing, kBlockSize, kRegisters, kSharedMemory };

/// "block size", "registers", "shared memory" or "none".
std::string_view label(OccupancyLimiter limiter);

/// The most of a kernel that can be on the SMs at once.
struct Occupancy {
  int64_t blocks_per_sm = 0;
  int64_t warps_per_sm = 0;
  /// Of the warps that an SM can hold, from 0 to 1.
  double fraction = 0;
  OccupancyLimiter limiter = OccupancyLimiter::kNothing;
  /// The grid, over the blocks that the whole GPU holds at once.
  double waves = 0;
};

/// Nothing if the shape is not known, or could not run on this GPU.
std::optional<Occupancy> occupancy_of(const LaunchShape& shape, const GpuLimits& gpu);

/// The smallest change that raises the occupancy to `fraction`: to the threads of a block, the
/// registers or the shared memory, whichever limit it. Nothing if no change does.
std::optional<LaunchShape> shape_for_occupancy(const LaunchShape& shape, const GpuLimits& gpu,
                                               double fraction);

}  // namespace gpuprof::analysis
