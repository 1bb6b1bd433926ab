#include <toml++/toml.h>

#include <cmath>

#include "analysis/diagnosis/diagnosis.h"
#include "analysis/gates/budget.h"
#include "base/text/text.h"

namespace gpuprof::analysis {
namespace {

/// Every limit that a table can have.
std::vector<BudgetLimit> possible_limits(std::string_view table) {
  using enum BudgetLimit::Bound;
  std::vector<BudgetLimit> limits;
  for (const BudgetMetric& metric : budget_metrics()) {
    if (metric.table != table) continue;
    for (const auto bound : {kMax, kMin, kGrowth, kDrop}) limits.push_back({&metric, bound});
  }
  return limits;
}

/// The key that says what a rule is about.
std::string_view naming_key(std::string_view table) {
  if (is_one_of(table, {"run", "step", "gpu"})) return "";
  return table == "copy" ? "direction" : table == "finding" ? "id" : "name";
}

/// What that key can be, or nothing if it can be anything.
std::vector<std::string> possible_names(std::string_view table) {
  if (table == "finding") return finding_ids();
  if (table != "copy") return {};
  return mapped(kCopyKindValues, [](const EnumValue& value) { return std::string(value[1]); });
}

std::string nearest_or_all(std::string_view typed, const std::vector<std::string>& known) {
  const std::string near = suggestion(typed, known);
  return near.empty() ? "; use " + join(known, ", ") : near;
}

double read_quantity(const toml::node& node, BudgetUnit unit) {
  const std::optional<std::string> text = node.value_exact<std::string>();
  const double number = node.is_number() ? node.value_or(-1.0) : -1;
  if (number == 0) return 0;
  const bool is_amount = number > 0 && std::isfinite(number);
  switch (unit) {
    case BudgetUnit::kPercent:
      if (!text) fail(R"(write a percentage in quotes, like "5%")");
      return parse_percent(*text);
    case BudgetUnit::kTime:
      if (!text || trim(*text).empty() || (is_digit(trim(*text).back()) && *text != "0"))
        fail(R"(write a time in quotes and with its unit, like "250us" or "1.5s")");
      return static_cast<double>(parse_duration(trim(*text)).count());
    case BudgetUnit::kBytes:
      if (text) return static_cast<double>(parse_size(trim(*text)));
      if (!is_amount) fail(R"(write a size like 4096 or "64MiB")");
      return number;
    default:
      if (!is_amount) fail("write a count as a number without quotes, like 100");
      return number;
  }
}

void read_name(const toml::node& value, BudgetRule& rule) {
  rule.name = value.value_exact<std::string>().value_or("");
  if (rule.name.empty()) fail("write a name in quotes, or leave the key out to mean all");
  const std::vector<std::string> names = possible_names(rule.table);
  if (!names.empty() && !holds(names, rule.name))
    fail("'{}' is unknown{}", rule.name, nearest_or_all(rule.name, names));
}

void read_entry(std::string_view key, const toml::node& value, BudgetRule& rule) {
  const std::string_view naming = naming_key(rule.table);
  if (!naming.empty() && key == naming) return read_name(value, rule);
  const bool is_elapsed = is_one_of(rule.table, {"run", "step"});
  if (!is_elapsed && (key == "per_step" || key == "optional")) {
    if (!value.is_boolean()) fail("write true or false, without quotes");
    (key == "optional" ? rule.is_optional : rule.is_per_step) = value.value_or(false);
    return;
  }
  std::vector<std::string> known;
  if (!is_elapsed) known = {"per_step", "optional"};
  if (!naming.empty()) known.emplace_back(naming);
  std::vector<std::string> hint = known;
  for (BudgetLimit limit : possible_limits(rule.table)) {
    known.push_back(limit.key());
    if (limit.bound == BudgetLimit::Bound::kMax) hint.push_back(limit.key() + "[_growth]");
    if (key != known.back()) continue;
    limit.value =
        read_quantity(value, limit.is_relative() ? BudgetUnit::kPercent : limit.metric->unit());
    limit.line = value.source().begin.line;
    return rule.limits.push_back(limit);
  }
  const std::string near = suggestion(key, known);
  fail("unknown key in a {} rule{}", rule.table, near.empty() ? "; use " + join(hint, ", ") : near);
}

[[noreturn]] void reject(const std::string& path, const auto& place, const std::string& problem) {
  fail("{}:{}: {}", path, place.source().begin.line, problem);
}

BudgetRule read_rule(const std::string& path, const std::string& table, const toml::node& node) {
  if (!node.is_table())
    reject(path, node, fmt::format("start the rule with the line [[{}]]", table));
  BudgetRule rule{table};
  for (const auto& [key, value] : *node.as_table()) {
    try {
      read_entry(key.str(), value, rule);
    } catch (const Error& error) {
      reject(path, key, fmt::format("{}: {}", key.str(), error.what()));
    }
  }
  if (rule.limits.empty()) {
    reject(path, node,
           fmt::format("this {} rule has no limit; add one, such as {}", table,
                       possible_limits(table).front().key()));
  }
  sort_by(rule.limits, [](const BudgetLimit& limit) { return limit.line; });
  return rule;
}

Budget read_budget(const std::string& path, const toml::table& document) {
  Budget budget;
  const std::vector<std::string> tables = {"run",  "step",   "gpu",    "kernel",
                                           "copy", "region", "finding"};
  for (const auto& [key, node] : document) {
    const std::string table(key.str());
    if (!holds(tables, table)) {
      if (node.is_value())
        reject(path, key,
               fmt::format("'{}' is in no rule; put it under a line like [[kernel]]", table));
      reject(path, key, fmt::format("unknown table '{}'{}", table, nearest_or_all(table, tables)));
    }
    if (const toml::array* rules = node.as_array()) {
      for (const toml::node& rule : *rules) budget.push_back(read_rule(path, table, rule));
    } else {
      budget.push_back(read_rule(path, table, node));
    }
  }
  if (budget.empty())
    fail("{} has no rules; gpuprof check --write-budget FILE writes some to start from", path);
  sort_by(budget, [](const BudgetRule& rule) { return rule.limits[0].line; });
  return budget;
}

}  // namespace

Budget parse_budget(std::string_view text, const std::string& path) {
  try {
    return read_budget(path, toml::parse(text));
  } catch (const toml::parse_error& error) {
    const bool lacks_quotes = contains(error.description(), "'%'") ||
                              contains(error.description(), "while parsing value") ||
                              contains(error.description(), "decimal");
    fail("{}:{}: not valid TOML: {}{}", path, error.source().begin.line, error.description(),
         lacks_quotes ? R"(; names, times and percentages need quotes, like "5%")" : "");
  }
}

}  // namespace gpuprof::analysis
