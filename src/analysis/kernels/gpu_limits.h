#pragma once

#include <optional>

#include "model/recording.h"

namespace gpuprof::analysis {

/// What a GPU can hold and do. Zero is not known, or for a tensor rate, that it has no such cores.
struct GpuLimits {
  /// 86 for 8.6.
  int compute_capability = 0;
  int64_t sm_count = 0;

  // Of one SM.
  int64_t warps = 0;
  int64_t blocks = 0;
  int64_t registers = 0;
  int64_t shared_bytes = 0;

  // Dense floating-point operations of one SM in one cycle. An FMA is two.
  double fp32_rate = 0;
  double fp64_rate = 0;
  double tf32_tensor_rate = 0;
  /// With 32-bit accumulation, as mixed precision uses.
  double half_tensor_rate = 0;

  double cycles_per_second = 0;
  double memory_bytes_per_second = 0;
  /// The dense 16-bit FLOP/s of the product's data sheet. Tensor cores may not hold the top clock.
  double rated_half_flops = 0;
};

/// From what the trace says of it, and else from its compute capability or its name. Nothing if
/// those do not tell.
std::optional<GpuLimits> limits_of(const Gpu& gpu);

}  // namespace gpuprof::analysis
