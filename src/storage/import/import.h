#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "model/trace.h"

namespace gpuprof::storage {

/// What some files do not say of themselves.
struct ImportOptions {
  /// The columns of an nvidia-smi log that has no header.
  std::vector<std::string> smi_fields;
};

/// Reads a trace in any known format, which is told by its content. It may load more than `parts`.
Trace load_trace(const std::string& path, Parts parts, const ImportOptions& options = {});

/// Reads several, and merges them on wall-clock time.
Trace load_traces(const std::vector<std::string>& paths, Parts parts,
                  const ImportOptions& options = {});

/// The trace as a database in our schema, if that takes no conversion by gpuprof.
std::optional<std::string> native_database(const std::string& path, const ScratchFolder& scratch);

std::optional<std::string> newest_trace_in(const std::string& folder);

}  // namespace gpuprof::storage
