#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/compare/digest.h"

namespace gpuprof::analysis {

enum class BudgetUnit : uint8_t { kTime, kBytes, kCount, kPercent };

/// Something that a rule can limit.
struct BudgetMetric {
  enum class Reading : uint8_t { kTime, kMeanTime, kCount, kBytes, kShareOfSpan };

  /// The table of the budget file that has it.
  std::string_view table;
  std::string_view name;
  Subject subject;
  Reading reading;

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

/// How one limit, or one check of the capture, came out.
struct BudgetResult {
  std::string table;
  std::string name;
  std::string limit;
  bool has_passed = false;
  /// What was found, for people.
  std::string message = {};
  std::optional<size_t> line = std::nullopt;
  /// In nanoseconds, bytes, a count or percent.
  std::optional<double> measured = std::nullopt;
  std::optional<double> baseline = std::nullopt;
  std::optional<double> allowed = std::nullopt;
};

/// Nothing if the rule matches nothing.
std::optional<double> measure_rule(const BudgetRule& rule, const BudgetMetric& metric,
                                   const Digest& digest);

/// The checks of the captures, and then a result for each limit. A budget with relative limits
/// needs the baseline.
std::vector<BudgetResult> check_budget(const Budget& budget, const Digest& digest,
                                       const Digest* baseline);

size_t count_failures(std::span<const BudgetResult> results);

/// Reads "5%" as 5. Throws without the sign, since 0.05 could mean either.
double parse_percent(std::string_view text);

/// A value that is exactly at its limit passes, whatever the rounding of the percentage.
inline bool exceeds(double value, double limit) { return value > limit * (1 + 1e-12); }

/// Reads a budget's TOML, which docs/ci.md describes. A mistake throws, with `path` and its line.
Budget parse_budget(std::string_view text, const std::string& path);

}  // namespace gpuprof::analysis
