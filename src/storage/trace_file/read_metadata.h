#pragma once

#include "model/trace.h"
#include "storage/sqlite/sqlite_file.h"

namespace gpuprof::storage {

/// The command, host, clock, settings and diagnostics of a trace file. Throws if its format is
/// newer than this build's.
Recording read_recording(const SqliteFile& file);

}  // namespace gpuprof::storage
