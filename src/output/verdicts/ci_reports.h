// What `gpuprof diff` and `gpuprof check` print.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <vector>

#include "analysis/compare/budget.h"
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

/// A row for each result, failures first. People also get a verdict.
void write_budget_results(std::span<const analysis::BudgetResult> results, FormatOptions options,
                          Sink& sink);

/// A test case for each result.
std::string junit_xml(std::span<const analysis::BudgetResult> results,
                      const std::string& budget_path);

/// A budget file that the trace passes with `headroom` percent to spare. It must not be empty.
std::string starting_budget(const analysis::Digest& digest, double headroom);

}  // namespace gpuprof::output
