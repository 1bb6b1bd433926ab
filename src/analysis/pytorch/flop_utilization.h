#pragma once

#include "analysis/core/analysis.h"

namespace gpuprof::analysis {

/// The FLOPs of the operators that ran in some time, against what the GPUs could have done in it.
struct FlopUtilization {
  /// Added over the GPUs.
  double flops = 0;
  Nanos time{};
  size_t gpus = 1;
  /// The type with the most FLOPs, and one GPU's peak FLOP/s in it. Zero is not known.
  std::string_view type = {};
  double peak = 0;
  /// Some matrix products ran whose FLOPs are not known, as in a CUDA graph.
  bool is_lower_bound = false;

  double flops_per_second_and_gpu() const {
    return flops * 1e9 / static_cast<double>(time.count()) / static_cast<double>(gpus);
  }
  std::optional<double> percent() const {
    return peak > 0 ? std::optional(100 * flops_per_second_and_gpu() / peak) : std::nullopt;
  }
};

/// Nothing if the FLOPs of most matrix products are not known.
std::optional<FlopUtilization> measure_flop_utilization(const Analysis& analysis, Interval time);

}  // namespace gpuprof::analysis
