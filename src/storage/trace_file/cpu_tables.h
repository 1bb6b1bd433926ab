#pragma once

// Readers of CPU samples, call stacks and scheduling. Like those of event_tables.h, they number
// threads in their own scope.

#include "storage/trace_file/event_tables.h"

namespace gpuprof::storage {

/// Fills cpu_samples, and adds to stacks.
void read_cpu_samples(const SqliteFile& file, const StringTable& strings, TableScope& scope,
                      Trace& trace);

/// Fills backtraces, and adds to stacks.
void read_backtraces(const SqliteFile& file, const StringTable& strings, TableScope& scope,
                     Trace& trace);

/// Pairs context switches into spans. `end` is when recording ended, if the file says.
std::vector<ThreadSpan> read_thread_spans(const SqliteFile& file, Nanos end, TableScope& scope);

}  // namespace gpuprof::storage
