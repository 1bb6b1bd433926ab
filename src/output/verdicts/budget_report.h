#pragma once

#include <span>
#include <string>

#include "analysis/compare/budget.h"
#include "analysis/compare/digest.h"
#include "output/tables/format.h"

namespace gpuprof::output {

/// A row for each result, failures first. People also get a verdict.
void write_budget_results(std::span<const analysis::BudgetResult> results, FormatOptions options,
                          Sink& sink);

/// A test case for each result.
std::string junit_xml(std::span<const analysis::BudgetResult> results,
                      const std::string& budget_path);

/// A budget file that the trace passes with `headroom` percent to spare. It must not be empty.
std::string starting_budget(const analysis::Digest& digest, double headroom);

}  // namespace gpuprof::output
