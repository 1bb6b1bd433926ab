#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "trace/trace.h"

namespace gpuprof {

/// Reads a trace in any known format, which is told by its content. It may load more than `parts`.
Trace load_trace(const std::string& path, Parts parts);

/// Reads several, and merges them on wall-clock time.
Trace load_traces(const std::vector<std::string>& paths, Parts parts);

/// The trace as a database in our schema, if that takes no conversion by gpuprof.
std::optional<std::string> native_database(const std::string& path, const ScratchFolder& scratch);

std::optional<std::string> newest_trace_in(const std::string& folder);

}  // namespace gpuprof
