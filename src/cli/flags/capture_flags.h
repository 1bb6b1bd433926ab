#pragma once

#include "cli/flags/options.h"
#include "record/control/options.h"

namespace gpuprof::cli::commands {

/// The flags of `profile` that say what to record, and when.
class CaptureFlags {
 public:
  void declare(Options& options, record::CaptureOptions& capture);

  /// After parsing: applies what depends on several flags, and refuses what cannot go together.
  void settle(record::CaptureOptions& capture) const;

 private:
  // CPU samples, context switches and the stacks of CUDA calls.
  void declare_sampling(Options& options, record::CaptureOptions& capture);
  void settle_sampling(record::CaptureOptions& capture) const;
  void declare_python(Options& options, record::CaptureOptions& capture);
  void settle_python(record::CaptureOptions& capture) const;

  static void declare_pytorch(Options& options, record::CaptureOptions& capture);
  static void declare_graphics(Options& options, record::CaptureOptions& capture);
  void settle_graphics(record::CaptureOptions& capture) const;

  Words traces_;
  std::optional<bool> samples_;
  std::optional<bool> switches_;
  /// A flag was given that makes sense only with samples.
  bool implies_samples_ = false;
  /// Empty if the flag stood alone.
  std::optional<Words> python_backtraces_;
};

}  // namespace gpuprof::cli::commands
