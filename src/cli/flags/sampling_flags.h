#pragma once

#include <optional>

#include "cli/flags/options.h"
#include "record/control/options.h"

namespace gpuprof::cli {

/// The flags of `profile` for CPU samples, context switches and the stacks of CUDA calls.
class SamplingFlags {
 public:
  void declare(Options& options, record::CaptureOptions& capture);

  /// After parsing, since some flags are the defaults of others.
  void settle(record::CaptureOptions& capture) const;

 private:
  std::optional<bool> samples_;
  std::optional<bool> switches_;
  /// A flag was given that makes sense only with samples.
  bool implies_samples_ = false;
};

}  // namespace gpuprof::cli
