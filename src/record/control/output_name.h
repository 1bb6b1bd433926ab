#pragma once

#include <string>
#include <string_view>

#include "model/secrets/secrets.h"
#include "record/control/options.h"
#include "record/recovery/work_folder.h"

namespace gpuprof::record {

/// Without ".sqlite", or ".nsys-rep" from a command line written for nsys.
std::string stem_of(std::string_view name);

struct ClaimedName {
  std::string stem;
  WorkFolder folder;
};

/// Checks that the trace can be written, and reserves its name. %n takes the lowest free number.
ClaimedName claim_output(const CaptureOptions& options, int64_t pid,
                         const Environment& environment);

/// The absolute path for a pattern given to start, stop or snapshot.
std::string free_trace_path(std::string_view pattern);

std::string host_name();

}  // namespace gpuprof::record
