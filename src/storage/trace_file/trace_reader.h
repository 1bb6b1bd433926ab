#pragma once

#include "model/trace.h"
#include "storage/sqlite/sqlite_file.h"

namespace gpuprof::storage {

/// True for our traces and Nsight Systems' exports.
bool has_trace_schema(const SqliteFile& file);

Trace read_trace(const SqliteFile& file, Parts parts);

}  // namespace gpuprof::storage
