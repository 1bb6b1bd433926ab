#pragma once

#include "output/tables/format.h"

namespace gpuprof::output {

/// The format for people: aligned, in handy units, and no wider than the terminal.
void write_columns(const Table& table, const FormatOptions& options, Sink& sink);

}  // namespace gpuprof::output
