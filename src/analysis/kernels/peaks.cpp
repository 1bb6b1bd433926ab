#include "analysis/kernels/peaks.h"

namespace gpuprof::analysis {
namespace {

double peak_flops(const GpuLimits& gpu, std::string_view type) {
  constexpr int kFirstWithBf16 = 80;
  constexpr int kFirstWithFp8 = 89;
  const int design = gpu.compute_capability;
  const double sm_cycles = static_cast<double>(gpu.sm_count) * gpu.cycles_per_second;
  const double half =
      gpu.rated_half_flops > 0 ? gpu.rated_half_flops : gpu.half_tensor_rate * sm_cycles;
  if (type == "fp16" || (type == "bf16" && design >= kFirstWithBf16)) return half;
  if (type == "fp8" && design >= kFirstWithFp8) return 2 * half;
  if (type == "tf32" && gpu.tf32_tensor_rate > 0) return half / 2;
  if (type == "fp32") return gpu.fp32_rate * sm_cycles;
  // The tensor cores of the A100 and the H100 double it.
  if (type == "fp64") return gpu.fp64_rate * sm_cycles * (design == 80 || design == 90 ? 2 : 1);
  return 0;
}

}  // namespace

Peaks peaks_of(const GpuLimits* limits, std::string_view data_type, Peaks told) {
  if (limits == nullptr) return told;
  return {told.flops > 0 ? told.flops : peak_flops(*limits, data_type),
          told.bytes > 0 ? told.bytes : limits->memory_bytes_per_second};
}

}  // namespace gpuprof::analysis
