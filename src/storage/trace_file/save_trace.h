#pragma once

#include "base/file.h"
#include "model/reader.h"

namespace gpuprof::storage {

/// Writes every event of the reader, with every column, as a trace of ours. The file must be
/// empty. A trace in memory must have been read with kAsStored. It finishes the reader.
void save_trace(Reader& reader, const File& file);

}  // namespace gpuprof::storage
