#pragma once

#include "model/reader.h"

namespace gpuprof {

/// For each graph node that has no captured ranges yet, adds those that the reader has open at its
/// time. Only the recorder can know those from before a capture window.
void add_captured_ranges(Reader& reader, Trace& trace);

}  // namespace gpuprof
