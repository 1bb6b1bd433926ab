// What `gpuprof diff`, `gpuprof check` and the gate print.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <vector>

#include "analysis/gates/budget.h"
#include "analysis/gates/gate.h"
#include "output/tables/format.h"

namespace gpuprof::output {

using CheckResults = std::span<const analysis::CheckResult>;

nlohmann::ordered_json comparison_json(const analysis::Comparison& comparison);

/// A table for each list that has rows. All have the same columns.
std::vector<NamedTable> comparison_tables(const analysis::Comparison& comparison);

/// "kernel gemm grew from 1.00 ms to 1.10 ms (+10.0%)"
std::string describe_change(const analysis::Change& change);

/// The sentences that come between the causes and the tables.
std::vector<std::string> changes_summary(const analysis::Comparison& comparison);

/// For a terminal.
void write_comparison_columns(const analysis::Comparison& comparison, FormatOptions options,
                              Sink& sink);

/// JSON, or CSV and TSV, which are one table and leave the warnings out. JSON has the gate's
/// results, if there are any.
void write_comparison_data(const analysis::Comparison& comparison, CheckResults gate,
                           const FormatOptions& options, Sink& sink);

/// A gate's verdict as the results of checks.
std::vector<analysis::CheckResult> gate_results(const analysis::GateVerdict& verdict,
                                                const analysis::Comparison& comparison);

/// "FAIL", "unsure", "note" or "pass"
std::string_view outcome_label(analysis::Outcome outcome);

/// For a pull request: pass or fail, the elapsed time, its main causes, and the rest folded away.
std::string gate_markdown(const analysis::Gate& gate, CheckResults results,
                          const analysis::Comparison& comparison, const FormatOptions& options);

/// The same for a budget. `comparison` is null without a baseline.
std::string budget_markdown(CheckResults results, const analysis::Comparison* comparison,
                            const FormatOptions& options);

/// A row for each result, failures first.
Table result_table(CheckResults results);
/// "Failed 1 of 4 checks."
std::string summarize_results(CheckResults results);

/// In any format but Markdown. People also get a verdict.
void write_budget_results(CheckResults results, const FormatOptions& options, Sink& sink);

/// A test case for each result. Their lines are those of `budget_path`.
std::string junit_xml(CheckResults results, std::string_view suite,
                      const std::string& budget_path = "");

/// A budget file that the trace passes with `headroom` percent to spare. It must not be empty.
std::string starting_budget(const analysis::Digest& digest, double headroom);

}  // namespace gpuprof::output
