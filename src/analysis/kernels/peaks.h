#pragma once

#include <string_view>

#include "analysis/kernels/gpu_limits.h"

namespace gpuprof::analysis {

/// The most that a GPU can do in a second. Zero is not known.
struct Peaks {
  double flops = 0;
  double bytes = 0;
};

/// For matrix products in a type such as "bf16" or "tf32". `limits` may be null. What the user has
/// `told` takes the place of what is known of the GPU.
Peaks peaks_of(const GpuLimits* limits, std::string_view data_type, Peaks told);

}  // namespace gpuprof::analysis
