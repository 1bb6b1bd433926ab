#pragma once

#include <string>

#include "capture/options.h"
#include "trace/environment.h"
#include "trace/trace.h"

namespace gpuprof {

/// The target's environment as the user asked for it.
Environment requested_environment(const CaptureOptions& options);

/// That, with the variables that make NVTX and the driver load the collector.
Environment with_injection(Environment environment, const CaptureOptions& options,
                           const std::string& spool_path);

/// What the trace says of the run, before anything has been recorded.
Recording describe_run(const CaptureOptions& options, const Environment& environment);

/// The running gpuprof, with links resolved.
std::string own_program_path();

}  // namespace gpuprof
