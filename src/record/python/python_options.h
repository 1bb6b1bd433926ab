#pragma once

#include <optional>

#include "base/text/units.h"

namespace gpuprof::record {

/// What to record of Python, besides `-t python-gil`.
struct PythonOptions {
  /// Nothing if no flag has said.
  std::optional<bool> samples;
  Nanos interval = std::chrono::milliseconds(1);
  /// Without it, samples come less often where they would slow the program.
  bool has_given_frequency = false;
  bool cuda_backtraces = false;
  bool os_backtraces = false;

  // How long a call, or a hold of the GIL, must take. --cudabacktrace replaces the first.
  static constexpr Nanos kCudaThreshold = std::chrono::microseconds(80);
  static constexpr Nanos kOsThreshold = std::chrono::milliseconds(1);
  static constexpr Nanos kGilThreshold = std::chrono::microseconds(10);

  bool takes_samples() const { return samples.value_or(false); }
};

}  // namespace gpuprof::record
