#pragma once

#include <string>

#include "model/secrets/environment.h"
#include "model/trace.h"
#include "record/control/options.h"
#include "record/recovery/spool_file.h"

namespace gpuprof::record {

/// The target's environment as the user asked for it.
Environment requested_environment(const CaptureOptions& options);

/// That, with the variables that make NVTX and the driver load the collector, and preload the
/// hooks. `notes` gets what cannot be traced.
Environment with_injection(Environment environment, const CaptureOptions& options,
                           const SpoolFile& spool, std::vector<Diagnostic>& notes);

/// What the trace says of the run, before anything has been recorded.
Recording describe_run(const CaptureOptions& options, const Environment& environment);

/// Throws if it is missing.
std::string collector_path();

/// The running gpuprof, with links resolved.
std::string own_program_path();

}  // namespace gpuprof::record
