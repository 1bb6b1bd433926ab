#pragma once

#include <string>

#include "output/tables/table.h"

namespace gpuprof::output {

/// A Markdown table for a pull request: the columns for people, in handy units, with C++ names
/// shortened. `row_limit` is zero for all rows.
std::string readable_markdown(const Table& table, size_t row_limit);

}  // namespace gpuprof::output
