#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/kernel_counters.h"

namespace gpuprof::analysis {

/// A launch's arithmetic and traffic beside the GPU's peaks, at the clocks that ncu measured.
/// What the report does not tell is empty.
struct Roofline {
  /// Of all precisions together. An FMA is two.
  std::optional<double> flops_per_second;
  /// The precision that is nearest to its peak, such as "FP64" or "BF16 tensor", and that peak.
  std::string precision;
  std::optional<double> peak_flops_per_second;

  // Of the device's memory.
  std::optional<double> bytes_per_second;
  std::optional<double> peak_bytes_per_second;

  /// ncu's "speed of light": the busiest unit of the SMs, and of the caches and memory.
  std::optional<double> compute_percent;
  std::optional<double> memory_percent;

  /// Why it has no place on the roofline, or what its place leaves out.
  std::string note;

  std::optional<double> flops_per_byte() const;
  /// "compute", "memory", or "latency" if neither reaches kBusyPercent.
  std::optional<std::string_view> bound() const;
};

/// Where ncu's own rule stops blaming latency.
inline constexpr double kBusyPercent = 60;

Roofline roofline_of(const KernelCounters& counters);

}  // namespace gpuprof::analysis
