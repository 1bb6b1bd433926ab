#pragma once

#include "inject/spool/writer.h"

namespace gpuprof::collector {

/// Writes the calling thread's Python stack, if it has one, as that of the call `name`. It is
/// async-signal-safe, and safe within malloc.
void write_python_backtrace(spool::StreamWriter& stream, uint32_t name, Interval time) noexcept;

}  // namespace gpuprof::collector
