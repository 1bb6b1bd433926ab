#pragma once

#include "storage/trace_file/stored_identities.h"

namespace gpuprof::storage {

void read_gpu_metrics(const SqliteFile& file, StoredIdentities& identities, Trace& trace);

/// Fills memory_events and page_faults.
void read_memory_tables(const SqliteFile& file, StoredIdentities& identities, Trace& trace);

}  // namespace gpuprof::storage
