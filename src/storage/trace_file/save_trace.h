#pragma once

#include "base/file.h"
#include "model/trace.h"

namespace gpuprof::storage {

/// Writes a trace from any source in our format, to an empty file.
void save_trace(const Trace& trace, const File& file);

}  // namespace gpuprof::storage
