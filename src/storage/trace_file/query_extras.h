#pragma once

// What a query has beyond the trace's own tables and SQLite's functions.

#include "model/tables/column_table.h"
#include "storage/sqlite/database.h"

namespace gpuprof::storage {

/// median(X), and percentile(X, P) with P from 0 to 100. Both interpolate, and skip NULL.
void add_percentile_functions(const Database& database);

/// Copies the table into a temporary one, so that SQLite can index it for a join.
void add_temporary_table(const Database& database, std::string_view name, const ColumnTable& table);

}  // namespace gpuprof::storage
