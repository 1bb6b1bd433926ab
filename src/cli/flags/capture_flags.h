#pragma once

#include "cli/flags/options.h"
#include "cli/flags/sampling_flags.h"
#include "record/control/options.h"

namespace gpuprof::cli::commands {

/// The flags of `profile` that say what to record, and when.
class CaptureFlags {
 public:
  void declare(Options& options, record::CaptureOptions& capture);

  /// After parsing: applies what depends on several flags, and refuses what cannot go together.
  void settle(record::CaptureOptions& capture) const;

 private:
  Words traces_;
  SamplingFlags sampling_;
};

}  // namespace gpuprof::cli::commands
