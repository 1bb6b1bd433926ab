#pragma once

#include <optional>
#include <string_view>

#include "base/text/units.h"

namespace gpuprof::record {

/// Ends a warning that Python could not be sampled, if only --pytorch asked for that.
inline constexpr std::string_view kImpliedSamplingHint =
    "; --python-sampling=false turns off the sampling that --pytorch adds";

/// What to record of Python, besides `-t python-gil`.
struct PythonOptions {
  /// Nothing if no flag has said.
  std::optional<bool> samples;
  /// Only --pytorch asked for them, so the trace is whole without them.
  bool are_samples_implied = false;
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
