#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <string>

#include "model/recording.h"

namespace gpuprof {

/// What Nsight Compute measured of one launch.
struct KernelCounters {
  std::string file;
  /// As ncu spelled it, which may be mangled or shortened.
  std::string name;
  /// As far as the file describes it.
  Gpu gpu;
  /// By ncu's names, in bytes, seconds, hertz and percent.
  std::map<std::string, double> metrics;

  // These two are set when it is joined to a trace.
  /// The name of the trace's kernel, if it has it. Not an id, which a split would renumber.
  std::optional<std::string> kernel = std::nullopt;
  /// The measured launches of its kernel and shape, of which this one has the median duration.
  size_t launches = 1;

  std::optional<double> find(const std::string& metric) const {
    const double* value = find_value(metrics, metric);
    return value != nullptr ? std::optional(*value) : std::nullopt;
  }
  /// Zero if it was not measured.
  int64_t whole(const std::string& metric) const {
    return std::llround(std::clamp(value_or(metrics, metric), 0.0, 0x1p52));
  }
  std::optional<double> seconds() const { return find("gpu__time_duration.sum"); }
};

}  // namespace gpuprof
