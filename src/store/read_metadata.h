#pragma once

#include "store/sqlite_file.h"
#include "trace/trace.h"

namespace gpuprof {

/// The command, host, clock, settings and diagnostics of a trace file. Throws if its format is
/// newer than this build's.
Recording read_recording(const SqliteFile& file);

}  // namespace gpuprof
