#pragma once

#include "inject/cpython/shared_state.h"
#include "inject/spool/writer.h"

namespace gpuprof::collector {

/// Writes the calling thread's Python stack, if it has one, as that of `call`. It is
/// async-signal-safe, and safe within malloc.
void write_python_backtrace(spool::StreamWriter& stream,
                            const cpython::BacktraceRecord& call) noexcept;

}  // namespace gpuprof::collector
