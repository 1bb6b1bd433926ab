#pragma once

#include <string>
#include <vector>

#include "record/control/options.h"

namespace gpuprof::record {

struct SessionResult {
  /// The target's, or zero if it was ended or left running as planned.
  int status = 0;
  std::vector<std::string> traces;
  /// Ctrl-C ended the target.
  bool was_interrupted = false;
  /// A signal asked the run to end, whatever the target made of it.
  bool was_asked_to_quit = false;
};

/// Runs a program and records it. Throws before launch if the output cannot be written, and a
/// StatusError if the program cannot run or gpuprof fails later.
SessionResult run_session(const CaptureOptions& options);

}  // namespace gpuprof::record
