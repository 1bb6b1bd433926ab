#include "analysis/kernels/occupancy.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace gpuprof::analysis {
namespace {

constexpr int64_t kMostBlockThreads = 1024;

int64_t units_for(int64_t amount, int64_t unit) { return (amount + unit - 1) / unit; }

int64_t volume_of(const Dimensions& size) {
  // A damaged trace can hold sizes whose product overflows.
  const double product = static_cast<double>(size[0]) * size[1] * size[2];
  return static_cast<int64_t>(std::min(product, 0x1p52));
}

// How many blocks fit on an SM, by each resource alone.

int64_t blocks_by_size(int64_t threads, const GpuLimits& gpu) {
  return std::min(gpu.blocks, gpu.warps / units_for(threads, kWarpThreads));
}

int64_t blocks_by_registers(const LaunchShape& shape, const GpuLimits& gpu) {
  // Each scheduler has its own part of the registers, and hands them to warps 256 at a time.
  const int64_t per_warp = units_for(shape.registers * kWarpThreads, 256) * 256;
  const auto blocks_with = [&](int64_t schedulers) {
    return gpu.registers / schedulers / per_warp * schedulers /
           units_for(shape.threads, kWarpThreads);
  };
  // A P100 has two schedulers, but refuses a block that would not fit with four.
  return gpu.compute_capability == 60 && blocks_with(4) > 0 ? blocks_with(2) : blocks_with(4);
}

int64_t shared_unit(const GpuLimits& gpu) { return gpu.compute_capability >= 80 ? 128 : 256; }
/// What the driver takes in each block.
int64_t reserved_shared(const GpuLimits& gpu) { return gpu.compute_capability >= 80 ? 1024 : 0; }

int64_t blocks_by_shared(const LaunchShape& shape, const GpuLimits& gpu) {
  const int64_t units = units_for(shape.shared_bytes + reserved_shared(gpu), shared_unit(gpu));
  return units == 0 ? gpu.blocks : gpu.shared_bytes / shared_unit(gpu) / units;
}

}  // namespace

LaunchShape shape_of(const Kernel& kernel) {
  return {.blocks = volume_of(kernel.grid),
          .threads = volume_of(kernel.block),
          .shared_bytes = int64_t{kernel.static_shared_bytes} + kernel.dynamic_shared_bytes,
          .registers = kernel.registers};
}

std::string_view label(OccupancyLimiter limiter) {
  constexpr std::array kLabels = {"none", "block size", "registers", "shared memory"};
  return kLabels.at(static_cast<size_t>(limiter));
}

std::optional<Occupancy> occupancy_of(const LaunchShape& shape, const GpuLimits& gpu) {
  // Every kernel uses registers, so none means that the trace does not say.
  if (shape.blocks <= 0 || shape.threads <= 0 || shape.threads > kMostBlockThreads ||
      shape.registers <= 0 || shape.registers > 256 || shape.shared_bytes < 0 || gpu.sm_count <= 0)
    return std::nullopt;
  const int64_t by_size = blocks_by_size(shape.threads, gpu);
  const int64_t by_registers = blocks_by_registers(shape, gpu);
  const int64_t blocks = std::min({by_size, by_registers, blocks_by_shared(shape, gpu)});
  if (blocks <= 0) return std::nullopt;
  const int64_t warps = blocks * units_for(shape.threads, kWarpThreads);
  return Occupancy{.blocks_per_sm = blocks,
                   .warps_per_sm = warps,
                   .fraction = static_cast<double>(warps) / static_cast<double>(gpu.warps),
                   .limiter = warps == gpu.warps       ? OccupancyLimiter::kNothing
                              : blocks == by_size      ? OccupancyLimiter::kBlockSize
                              : blocks == by_registers ? OccupancyLimiter::kRegisters
                                                       : OccupancyLimiter::kSharedMemory,
                   .waves = static_cast<double>(shape.blocks) / static_cast<double>(blocks) /
                            static_cast<double>(gpu.sm_count)};
}

std::optional<LaunchShape> shape_for_occupancy(const LaunchShape& shape, const GpuLimits& gpu,
                                               double fraction) {
  if (!occupancy_of(shape, gpu) || !(fraction > 0 && fraction <= 1)) return std::nullopt;
  const auto warps =
      static_cast<int64_t>(std::ceil(fraction * static_cast<double>(gpu.warps) - 1e-9));
  const auto blocks_needed = [&](int64_t threads) {
    return std::max<int64_t>(1, units_for(warps, units_for(threads, kWarpThreads)));
  };
  const auto size_allows = [&](int64_t threads) {
    return blocks_by_size(threads, gpu) >= blocks_needed(threads);
  };

  LaunchShape changed = shape;
  if (!size_allows(shape.threads)) {
    int64_t nearest = 0;
    for (int64_t threads = kWarpThreads; threads <= kMostBlockThreads; threads += kWarpThreads) {
      if (size_allows(threads) &&
          (nearest == 0 || std::abs(threads - shape.threads) < std::abs(nearest - shape.threads)))
        nearest = threads;
    }
    if (nearest == 0) return std::nullopt;
    changed.threads = nearest;
    changed.blocks = units_for(shape.blocks * shape.threads, nearest);
  }
  const int64_t blocks = blocks_needed(changed.threads);
  // The compiler goes no lower.
  constexpr int64_t kFewestRegisters = 16;
  while (changed.registers > kFewestRegisters && blocks_by_registers(changed, gpu) < blocks)
    --changed.registers;
  const int64_t room = gpu.shared_bytes / shared_unit(gpu) / blocks * shared_unit(gpu);
  changed.shared_bytes = std::min(shape.shared_bytes, room - reserved_shared(gpu));

  const std::optional<Occupancy> reached = occupancy_of(changed, gpu);
  return reached && reached->warps_per_sm >= warps ? std::optional(changed) : std::nullopt;
}

}  // namespace gpuprof::analysis
