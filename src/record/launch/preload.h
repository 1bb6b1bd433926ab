#pragma once

#include <string>
#include <vector>

#include "model/secrets/environment.h"
#include "model/trace.h"
#include "record/control/options.h"

namespace gpuprof::record {

/// Adds to LD_PRELOAD the libraries in `folder` that the chosen traces need, after the user's own.
/// `notes` gets the reason if they cannot reach the program.
void preload_hooks(const CaptureOptions& options, const std::string& folder,
                   Environment& environment, std::vector<Diagnostic>& notes);

}  // namespace gpuprof::record
