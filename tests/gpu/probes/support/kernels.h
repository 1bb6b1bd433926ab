#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace probe {

constexpr int64_t kMillisecond = 1'000'000;

void load_kernels();

/// Launches `tick`, a kernel that does nothing, `count` times.
void launch_ticks(int count, cudaStream_t stream = nullptr);

/// Launches `spin`, which lasts `nanoseconds` by the GPU's timer. If `cycles` is not null, it ends
/// by storing there how many cycles of the SM that took.
void launch_spin(int64_t nanoseconds, cudaStream_t stream = nullptr, int64_t* cycles = nullptr);

/// Launches one of two instances of the template `twin`. The slow one lasts 2 ms.
void launch_twin(bool is_slow, int blocks);

}  // namespace probe
