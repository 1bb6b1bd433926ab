#include "analysis/kernels/occupancy.h"

#include <gtest/gtest.h>

#include <random>

#if __has_include(<cuda_occupancy.h>)
#include <cuda_occupancy.h>
#endif

namespace gpuprof::analysis {
namespace {

GpuLimits limits_for(int capability, const char* name = "", int64_t sm_count = 10) {
  return limits_of({.name = name,
                    .sm_count = sm_count,
                    .compute_major = capability / 10,
                    .compute_minor = capability % 10})
      .value_or(GpuLimits());
}

LaunchShape random_launch_shape(std::mt19937& random, const GpuLimits& gpu) {
  const auto up_to = [&](int64_t most) { return 1 + static_cast<int64_t>(random() % most); };
  return {.blocks = 1000,
          .threads = up_to(up_to(1024)),
          .shared_bytes = up_to(up_to(up_to(gpu.shared_bytes))) - 1,
          .registers = up_to(up_to(255))};
}

#if __has_include(<cuda_occupancy.h>)
TEST(Occupancy, IsThatOfNvidiasCalculator) {
  std::mt19937 random(1);
  for (const int capability :
       {50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 110, 120, 121}) {
    const GpuLimits gpu = limits_for(capability);
    cudaOccDeviceProp device;
    device.computeMajor = capability / 10;
    device.computeMinor = capability % 10;
    device.maxThreadsPerBlock = 1024;
    device.maxThreadsPerMultiprocessor = static_cast<int>(32 * gpu.warps);
    device.regsPerBlock = device.regsPerMultiprocessor = 65536;
    device.warpSize = 32;
    device.numSms = 10;
    device.reservedSharedMemPerBlock = capability >= 80 ? 1024 : 0;
    device.sharedMemPerBlock = device.sharedMemPerMultiprocessor = gpu.shared_bytes;
    for (int i = 0; i < 5000; ++i) {
      const LaunchShape shape = random_launch_shape(random, gpu);
      cudaOccFuncAttributes function;
      function.maxThreadsPerBlock = 1024;
      function.numRegs = static_cast<int>(shape.registers);
      const cudaOccDeviceState state;
      cudaOccResult result{};
      // An older header does not know the newest GPUs.
      if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &function, &state,
                                                  static_cast<int>(shape.threads),
                                                  shape.shared_bytes) != CUDA_OCC_SUCCESS &&
          capability >= 100)
        continue;
      ASSERT_EQ(occupancy_of(shape, gpu).value_or(Occupancy()).blocks_per_sm,
                result.activeBlocksPerMultiprocessor)
          << capability << ": " << shape.threads << " " << shape.registers << " "
          << shape.shared_bytes;
    }
  }
}
#endif

TEST(Occupancy, ASuggestedShapeReachesItAndGivesUpNoMoreThanItMust) {
  std::mt19937 random(2);
  const GpuLimits gpu = limits_for(86);
  const auto fraction = [&](const LaunchShape& shape) {
    return occupancy_of(shape, gpu).value_or(Occupancy()).fraction;
  };
  for (int i = 0; i < 2000; ++i) {
    const LaunchShape shape = random_launch_shape(random, gpu);
    if (fraction(shape) == 0) continue;
    const LaunchShape changed = shape_for_occupancy(shape, gpu, 0.75).value_or(LaunchShape());
    ASSERT_GE(fraction(changed), 0.75);
    ASSERT_EQ(changed == shape, fraction(shape) >= 0.75);
    for (const auto member : {&LaunchShape::registers, &LaunchShape::shared_bytes}) {
      LaunchShape larger = changed;
      ASSERT_TRUE(++(larger.*member) > shape.*member || fraction(larger) < 0.75);
    }
  }
}

TEST(GpuLimits, GiveTheTensorPeaksOfTheDataSheets) {
  const auto teraflops = [](const GpuLimits& gpu) {
    return gpu.half_tensor_rate * static_cast<double>(gpu.sm_count) * gpu.cycles_per_second / 1e12;
  };
  EXPECT_NEAR(teraflops(limits_for(70, "Tesla V100-SXM2-16GB", 80)), 125, 1);
  EXPECT_NEAR(teraflops(limits_for(80, "NVIDIA A100-SXM4-40GB", 108)), 312, 1);
  EXPECT_NEAR(teraflops(limits_for(86, "NVIDIA A40", 84)), 150, 1);
  EXPECT_NEAR(teraflops(limits_for(86, "NVIDIA GeForce RTX 3090", 82)), 71, 1);
  EXPECT_NEAR(teraflops(limits_for(89, "NVIDIA GeForce RTX 4090", 128)), 165, 1);
  EXPECT_EQ(limits_for(75, "NVIDIA GeForce GTX 1660").half_tensor_rate, 0);
  EXPECT_EQ(limits_for(80, "NVIDIA A100-SXM4-40GB MIG 1g.5gb", 14).memory_bytes_per_second, 0);
}

}  // namespace
}  // namespace gpuprof::analysis
