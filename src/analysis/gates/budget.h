#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/gates/check_result.h"

namespace gpuprof::analysis {

enum class BudgetUnit : uint8_t { kTime, kBytes, kCount, kPercent };

/// Something that a rule can limit.
struct BudgetMetric {
  enum class Reading : uint8_t { kTime, kMeanTime, kCount, kBytes, kShareOfSpan, kQuantile };

  /// The table of the budget file that has it.
  std::string_view table;
  std::string_view name;
  /// Nothing for the elapsed time of the run or of its steps.
  std::optional<Subject> subject;
  Reading reading;
  double quantile = 0;

  BudgetUnit unit() const;
};

std::span<const BudgetMetric> budget_metrics();

struct BudgetLimit {
  /// kGrowth and kDrop are in percent of the baseline's value.
  enum class Bound : uint8_t { kMax, kMin, kGrowth, kDrop };

  const BudgetMetric* metric = nullptr;
  Bound bound = Bound::kMax;
  double value = 0;
  size_t line = 0;

  bool is_relative() const { return bound == Bound::kGrowth || bound == Bound::kDrop; }
  /// "max_time", "max_time_growth"...
  std::string key() const;
};

/// Limits on the sum of all that a name matches.
struct BudgetRule {
  std::string table;
  /// Empty for everything of its kind.
  std::string name = {};
  bool is_per_step = false;
  /// It may match nothing, and then measures zero.
  bool is_optional = false;
  std::vector<BudgetLimit> limits = {};
};

using Budget = std::vector<BudgetRule>;

/// Nothing if the rule matches nothing.
std::optional<double> measure_rule(const BudgetRule& rule, const BudgetMetric& metric,
                                   const Digest& digest);

/// The checks of the captures, and then a result for each limit. A budget with relative limits
/// needs a baseline. With `needs_confidence` the runs are repeats, however few.
std::vector<CheckResult> check_budget(const Budget& budget, const Runs& runs, const Runs& baseline,
                                      bool needs_confidence);

/// Reads "5%" as 5. Throws without the sign, since 0.05 could mean either.
double parse_percent(std::string_view text);

/// Reads a budget's TOML, which docs/ci.md describes. A mistake throws, with `path` and its line.
Budget parse_budget(std::string_view text, const std::string& path);

}  // namespace gpuprof::analysis
