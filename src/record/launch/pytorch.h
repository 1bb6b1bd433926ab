#pragma once

// gpuprof's side of --pytorch. The target's is in inject/hooks/pytorch/.

#include "record/launch/launch_plan.h"

namespace gpuprof::record {

inline bool records_pytorch(const CaptureOptions& options) {
  return options.pytorch && !options.pytorch->empty();
}

std::vector<std::string> pytorch_domains(const CaptureOptions& options);

/// Makes each Python run our sitecustomize. `folder` is the collector's.
void switch_on_pytorch_hooks(const CaptureOptions& options, const std::string& folder,
                             Environment& environment);

/// Warns if PyTorch was to be recorded, and the hooks missed a process or all of them.
void explain_missing_pytorch(const Recording& recording, const spool::Header& header,
                             std::vector<Diagnostic>& notes);

void add_pytorch_version(const spool::Header& header, Recording& recording);

/// Names the flag if the run loaded PyTorch without it. That is kept out of the trace.
void hint_at_pytorch(const CaptureOptions& options, const spool::Header& header);

}  // namespace gpuprof::record
