#pragma once

#include "base/json_writer.h"
#include "output/tables/table.h"

namespace gpuprof::output {

/// Writes a table with its column types, for web/table.js.
void write_page_table(const Table& table, JsonWriter& json);

}  // namespace gpuprof::output
