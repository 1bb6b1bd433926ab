#pragma once

// The unusual ways in which the collector can come to be loaded.

namespace gpuprof::collector {

/// NVTX can load libraries into a static program, but their thread-local variables crash there.
bool is_static_program();

/// If this copy of the collector was loaded by way of dlmopen(), that function of the copy in the
/// program's first namespace. Otherwise null. A process must have one collector, with one libc.
void* entry_in_first_namespace(const char* symbol);

}  // namespace gpuprof::collector
