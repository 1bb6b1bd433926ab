#pragma once

#include <string>
#include <vector>

#include "model/secrets/environment.h"
#include "record/control/options.h"
#include "record/control/outcome.h"

namespace gpuprof::record {

/// The NVTX domains of the GPU libraries that are to be traced.
std::vector<std::string> library_domains(const CaptureOptions& options);

/// Sets the variables that make those libraries emit ranges, unless the user has set them.
void switch_on_library_ranges(const CaptureOptions& options, Environment& environment);

/// Warns if MPI or OpenMP was to be traced and nothing came of it.
void explain_silent_libraries(const Recording& recording, Outcome& outcome);

}  // namespace gpuprof::record
