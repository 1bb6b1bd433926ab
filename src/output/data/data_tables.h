#pragma once

// A trace's events and reports as tables for Arrow and SQL. Each refers to what it was made from.

#include "model/tables/column_table.h"
#include "output/reports/report.h"

namespace gpuprof::output {

inline constexpr std::string_view kGpuWorkTable = "gpu_work";
inline constexpr Parts kGpuWorkParts = kAttribution | kRangeDetails | kKernelDetails | kPythonCall;

/// A row for each kernel, copy, memset and whole graph, with all that it belongs to.
ColumnTable gpu_work_table(const Analysis& analysis);

/// gpu_work, and one for each kind of event.
std::vector<std::string> data_table_names();
/// The trace should have kEverything. Throws for an unknown name.
ColumnTable data_table(const Analysis& analysis, std::string_view name);

/// With the columns and units of `gpuprof stats -f csv`, but not rounded.
ColumnTable report_columns(const Table& table);

/// The rank that --rank takes for each process, or ColumnTable::kNull.
IdVector<ProcessId, int64_t> ranks_of_processes(const Trace& trace);

}  // namespace gpuprof::output
