#pragma once

#include <optional>

#include "cli/flags/options.h"
#include "record/control/options.h"

namespace gpuprof {

/// The flags of `profile` for CPU samples, context switches and the stacks of CUDA calls.
class SamplingFlags {
 public:
  SamplingFlags(Options& options, CaptureOptions& capture);

  /// After parsing, since some flags are the defaults of others.
  void settle();

 private:
  CaptureOptions& capture_;
  std::optional<bool> samples_;
  std::optional<bool> switches_;
  /// A flag was given that makes sense only with samples.
  bool implies_samples_ = false;
};

}  // namespace gpuprof
