#pragma once

#include <string>
#include <vector>

#include "machine/monitor/watch.h"

namespace gpuprof::machine {

/// A metric as people read it.
struct Gauge {
  Metric metric;
  std::string_view label;
  /// For where a line holds them all.
  std::string_view short_label;
  /// With its unit, or "-" if it is missing.
  std::string value;
  /// The same, with its limit if it has one.
  std::string value_of_limit;
  /// What a full bar stands for, if that is known.
  std::optional<double> full_scale;
  bool is_alarming = false;
};

/// The same for every GPU, and then those that only some GPUs have.
std::vector<Gauge> gauges_of(const WatchedGpu& gpu);

std::string percent_text(std::optional<double> percent);
/// "512 MiB", "20.0 GiB" or "-".
std::string memory_text(std::optional<double> mebibytes);
std::optional<double> mebibytes_of(const GpuProcess& process);

}  // namespace gpuprof::machine
