#include "analysis/kernels/gpu_limits.h"

#include <array>

#include "base/text/text.h"

namespace gpuprof::analysis {
namespace {

/// One SM, from the CUDA programming guide and the architectures' white papers.
struct SmDesign {
  int compute_capability;
  int warps;
  int blocks;
  int shared_kib;
  int fp32_lanes;
  int fp64_lanes;
  int half_tensor_rate;
};

constexpr auto kSmDesigns = std::to_array<SmDesign>({
    {50, 64, 32, 64, 128, 4, 0},       {52, 64, 32, 96, 128, 4, 0},
    {53, 64, 32, 64, 128, 4, 0},       {60, 64, 32, 64, 64, 32, 0},
    {61, 64, 32, 96, 128, 4, 0},       {62, 64, 32, 64, 128, 4, 0},
    {70, 64, 32, 96, 64, 32, 1024},    {72, 64, 32, 96, 64, 2, 1024},
    {75, 32, 16, 64, 64, 2, 1024},     {80, 64, 32, 164, 64, 32, 2048},
    {86, 48, 16, 100, 128, 2, 1024},   {87, 48, 16, 164, 128, 2, 2048},
    {89, 48, 24, 100, 128, 2, 1024},   {90, 64, 32, 228, 128, 64, 4096},
    {100, 64, 32, 228, 128, 64, 8192}, {101, 48, 24, 228, 128, 2, 8192},
    {103, 64, 32, 228, 128, 2, 8192},  {110, 48, 24, 228, 128, 2, 8192},
    {120, 48, 24, 100, 128, 2, 1024},  {121, 48, 24, 100, 128, 2, 1024},
});

/// From NVIDIA's data sheets and white papers, which docs/operators.md lists. PyTorch's traces give
/// no clock or bandwidth. The first match wins.
struct GpuProduct {
  std::string_view words;
  /// Tells a whole GPU from a MIG slice, and from another product of a like name.
  int sm_count;
  int least_memory_gib;
  int megahertz;
  int gigabytes_per_second;
  double half_teraflops;
};

constexpr auto kGpuProducts = std::to_array<GpuProduct>({
    {"v100 pcie", 80, 0, 1380, 898, 112},    {"v100 sxm2", 80, 0, 1530, 898, 125},
    {"v100 dgxs", 80, 0, 1530, 898, 125},    {"t4", 40, 0, 1590, 320, 65},
    {"a100 pcie", 108, 70, 1410, 1935, 312}, {"a100", 108, 70, 1410, 2039, 312},
    {"a100", 108, 0, 1410, 1555, 312},       {"a10", 72, 0, 1695, 600, 125},
    {"a10g", 80, 0, 1710, 600, 70},          {"a40", 84, 0, 1740, 696, 149.7},
    {"rtx a6000", 84, 0, 1800, 768, 154.8},  {"rtx 3090", 82, 0, 1695, 936, 71},
    {"l4", 58, 0, 2040, 300, 121},           {"l40s", 142, 0, 2520, 864, 362},
    {"rtx 4090", 128, 0, 2520, 1008, 165.2}, {"h100 pcie", 114, 0, 1755, 2039, 756},
    {"h100 nvl", 132, 0, 1785, 3938, 835},   {"h100 80gb", 132, 0, 1980, 3352, 989.4},
    {"h200 nvl", 132, 0, 1785, 4814, 835},   {"h200", 132, 0, 1980, 4814, 989.4},
    {"b200", 148, 0, 1965, 7672, 2250},      {"gb200", 152, 0, 2062, 7928, 2500},
    {"rtx 5080", 84, 0, 2617, 960, 112.6},   {"rtx 5090", 170, 0, 2407, 1792, 209.5},
});

class ProductName {
 public:
  explicit ProductName(std::string name) {
    std::ranges::replace(name, '-', ' ');
    words_ = split(to_lower(name), ' ');
  }

  bool has_all(std::string_view words) const {
    return std::ranges::all_of(split(words, ' '), [&](auto& word) { return holds(words_, word); });
  }
  bool has_any(std::string_view words) const {
    return std::ranges::any_of(split(words, ' '), [&](auto& word) { return holds(words_, word); });
  }

 private:
  std::vector<std::string> words_;
};

int64_t gpu_property(const Gpu& gpu, const std::string& name, int64_t otherwise) {
  const auto* value = std::get_if<int64_t>(find_value(gpu.properties, name));
  return value != nullptr && *value > 0 ? *value : otherwise;
}

/// Products of one compute capability differ in the arithmetic that is switched on.
void set_rates(GpuLimits& limits, const SmDesign& design, const ProductName& name) {
  limits.fp32_rate = 2.0 * design.fp32_lanes;
  limits.fp64_rate = name.has_any("h20 h800") ? 0 : 2.0 * design.fp64_lanes;
  limits.half_tensor_rate = design.half_tensor_rate;
  if (name.has_any("geforce a10g l40 l20")) limits.half_tensor_rate /= 2;
  if (name.has_any("h20")) limits.half_tensor_rate /= 4;
  if (name.has_any("gtx mx450 mx550 t400 t500 t550 t600 t1000 t1200 t2000"))
    limits.half_tensor_rate = 0;
  if (design.compute_capability >= 80) limits.tf32_tensor_rate = limits.half_tensor_rate / 2;
}

}  // namespace

std::optional<GpuLimits> limits_of(const Gpu& gpu) {
  const ProductName name(gpu.name);
  // PyTorch gives AMD's GPUs a compute capability too.
  if (name.has_any("amd radeon instinct") || gpu_property(gpu, "threadsPerWarp", 32) != 32)
    return std::nullopt;
  if (gpu.compute_major < 5 || gpu.compute_major > 99 || gpu.compute_minor < 0 ||
      gpu.compute_minor > 9)
    return std::nullopt;

  GpuLimits limits;
  limits.compute_capability = static_cast<int>(gpu.compute_major * 10 + gpu.compute_minor);
  limits.sm_count = std::max<int64_t>(gpu.sm_count, 0);
  SmDesign design{};
  for (const SmDesign& known : kSmDesigns) {
    if (known.compute_capability == limits.compute_capability) design = known;
  }
  limits.warps = gpu_property(gpu, "maxWarpsPerSm", design.warps);
  limits.blocks = gpu_property(gpu, "maxBlocksPerSm", design.blocks);
  limits.registers = gpu_property(gpu, "maxRegistersPerSm", 65536);
  limits.shared_bytes = gpu_property(gpu, "maxShmemPerSm", int64_t{design.shared_kib} * 1024);
  if (limits.warps == 0 || limits.blocks == 0 || limits.shared_bytes == 0) return std::nullopt;
  set_rates(limits, design, name);

  limits.cycles_per_second = static_cast<double>(gpu_property(gpu, "clockRate", 0));
  limits.memory_bytes_per_second = static_cast<double>(gpu_property(gpu, "memoryBandwidth", 0));
  for (const GpuProduct& product : kGpuProducts) {
    if (product.sm_count != gpu.sm_count || gpu.memory_bytes >> 30 < product.least_memory_gib ||
        !name.has_all(product.words))
      continue;
    // Some drivers report a lower clock than the GPU reaches, such as 1.2 GHz for a GB200.
    limits.cycles_per_second = std::max(limits.cycles_per_second, product.megahertz * 1e6);
    limits.rated_half_flops = product.half_teraflops * 1e12;
    if (limits.memory_bytes_per_second == 0)
      limits.memory_bytes_per_second = product.gigabytes_per_second * 1e9;
    break;
  }
  return limits;
}

}  // namespace gpuprof::analysis
