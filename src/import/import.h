#pragma once

#include <optional>
#include <string>

#include "trace/trace.h"

namespace gpuprof {

/// Reads a trace in any known format, which is told by its content.
Trace load_trace(const std::string& path, Parts parts);

std::optional<std::string> newest_trace_in(const std::string& folder);

}  // namespace gpuprof
