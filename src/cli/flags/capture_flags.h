#pragma once

#include <optional>

#include "cli/commands/commands.h"
#include "cli/flags/sampling_flags.h"
#include "record/control/options.h"

namespace gpuprof::cli::commands {

/// The flags of `profile` that say what to record, and when.
class CaptureFlags {
 public:
  CaptureFlags(Options& options, record::CaptureOptions& capture);

  /// After parsing: applies what depends on several flags, and refuses what cannot go together.
  void settle();

 private:
  record::CaptureOptions& capture_;
  Words traces_;
  std::optional<SamplingFlags> sampling_;
};

}  // namespace gpuprof::cli::commands
