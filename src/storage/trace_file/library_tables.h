#pragma once

#include <span>

#include "storage/trace_file/stored_identities.h"

namespace gpuprof::storage {

struct LibraryTable {
  std::string_view name;
  LibraryCallKind kind;
};

/// The tables that are written, in the order of their kinds.
std::span<const LibraryTable> written_library_tables();

/// Fills library_calls from the tables of cuBLAS, cuDNN, MPI and OpenMP.
void read_library_calls(const SqliteFile& file, const StringTable& strings,
                        StoredIdentities& identities, Trace& trace);

}  // namespace gpuprof::storage
