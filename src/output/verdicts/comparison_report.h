#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "analysis/compare/comparison.h"
#include "output/tables/format.h"

namespace gpuprof::output {

nlohmann::ordered_json comparison_json(const analysis::Comparison& comparison);

/// A table for each list that has rows. All have the same columns.
std::vector<NamedTable> comparison_tables(const analysis::Comparison& comparison);

/// "kernel gemm grew from 1.00 ms to 1.10 ms (+10.0%)"
std::string describe_change(const analysis::Change& change);

/// The few sentences that come before the tables.
std::vector<std::string> comparison_summary(const analysis::Comparison& comparison);

/// CSV and TSV are one table, and leave the warnings out.
void write_comparison(const analysis::Comparison& comparison, FormatOptions options, Sink& sink);

}  // namespace gpuprof::output
