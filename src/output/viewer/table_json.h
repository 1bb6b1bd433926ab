#pragma once

#include <nlohmann/json_fwd.hpp>

#include "output/tables/table.h"

namespace gpuprof::output {

/// A table with its column types, for web/table.js.
nlohmann::ordered_json page_table(const Table& table);

}  // namespace gpuprof::output
