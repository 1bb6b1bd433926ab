#pragma once

#include <set>
#include <string>
#include <vector>

#include "model/secrets/secrets.h"
#include "model/trace.h"
#include "record/control/options.h"
#include "record/control/outcome.h"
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

/// The NVTX domains of the GPU libraries that are to be traced.
std::vector<std::string> library_domains(const CaptureOptions& options);

/// Sets the variables that make those libraries emit ranges, unless the user has set them.
void switch_on_library_ranges(const CaptureOptions& options, Environment& environment);

/// Warns if a library was to be traced and nothing came of it. `domains` are those of NVTX that
/// the run has made.
void explain_silent_libraries(const Recording& recording, const std::set<std::string_view>& domains,
                              Outcome& outcome);

/// Adds to LD_PRELOAD the libraries in `folder` that the chosen traces need, after the user's own.
/// `notes` gets the reason if they cannot reach the program.
void preload_hooks(const CaptureOptions& options, const std::string& folder,
                   Environment& environment, std::vector<Diagnostic>& notes);

/// Makes the Vulkan loader find our layer in `folder`, if Vulkan is to be traced.
void offer_vulkan_layer(const CaptureOptions& options, const std::string& folder,
                        Environment& environment, std::vector<Diagnostic>& notes);

/// Adds our tool to ACC_PROFLIB if OpenACC is to be traced, after the user's own.
void offer_openacc_tool(const CaptureOptions& options, const std::string& folder,
                        Environment& environment);

}  // namespace gpuprof::record
