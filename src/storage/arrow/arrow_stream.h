#pragma once

#include "gpuprof/arrow.h"
#include "model/tables/column_table.h"

namespace gpuprof::storage {

/// Fills in a stream of the table's rows. The stream keeps the table, and its batches own their
/// memory. Each text column has one dictionary for all batches, which some readers need.
void export_arrow_stream(std::shared_ptr<const ColumnTable> table, ArrowArrayStream& stream);

}  // namespace gpuprof::storage
