#include "base/text/text.h"
#include "model/names/names.h"
#include "output/verdicts/ci_reports.h"

namespace gpuprof::output {
namespace {

using analysis::Outcome;

/// "kernel gemm"
std::string rule_label(const analysis::CheckResult& result) {
  constexpr size_t kWidth = 60;
  if (result.name.empty()) return result.table;
  return fmt::format(
      "{} {}", result.table,
      result.table == "kernel" ? shorten_signature(printable(result.name), kWidth) : result.name);
}

std::vector<analysis::CheckResult> worst_first(CheckResults results) {
  std::vector<analysis::CheckResult> rows(results.begin(), results.end());
  sort_by(rows, [](const analysis::CheckResult& result) { return result.outcome; });
  return rows;
}

std::string xml_attribute(std::string_view text) {
  std::string safe = printable(text);
  // These are UTF-8, but no characters to XML.
  for (const char* banned : {"\uFFFE", "\uFFFF"}) {
    for (size_t at = 0; (at = safe.find(banned, at)) != std::string::npos;)
      safe.replace(at, 3, "\uFFFD");
  }
  std::string out;
  for (const char c : safe)
    out += contains("<>&\"'", {&c, 1}) ? fmt::format("&#{};", int{c}) : std::string(1, c);
  return out;
}

std::string junit_outcome(const analysis::CheckResult& result) {
  const std::string message = xml_attribute(result.message);
  switch (result.outcome) {
    case Outcome::kFail: return fmt::format(R"(<failure message="{0}">{0}</failure>)", message);
    case Outcome::kUnsure: return fmt::format(R"(<skipped message="{}"/>)", message);
    default: return message.empty() ? "" : fmt::format("<system-out>{}</system-out>", message);
  }
}

}  // namespace

std::string_view outcome_label(Outcome outcome) {
  constexpr auto kLabels = std::to_array<std::string_view>({"FAIL", "unsure", "note", "pass"});
  return kLabels.at(index_of(outcome));
}

Table result_table(CheckResults results) {
  using enum ColumnType;
  const std::vector<Column> columns = {{"Result"},
                                       {"Line", kId},
                                       for_people("Rule"),
                                       for_machines("Kind"),
                                       for_machines("Name"),
                                       {"Limit"},
                                       for_machines("Measured", kAny),
                                       for_machines("Baseline", kAny),
                                       for_machines("Allowed", kAny),
                                       {"Message"}};
  return make_table(columns, worst_first(results),
                    [](const analysis::CheckResult& result, Row& row) {
                      row.add(outcome_label(result.outcome), result.line, rule_label(result),
                              result.table, result.name, result.limit, result.measured,
                              result.baseline, result.allowed, result.message);
                    });
}

std::string summarize_results(CheckResults results) {
  const size_t failures = count_outcomes(results, Outcome::kFail);
  const size_t unsure = count_outcomes(results, Outcome::kUnsure);
  if (failures + unsure == 0) return fmt::format("Passed all {} checks.", results.size());
  return fmt::format(
      "Failed {} of {} checks.{}", failures == 0 ? "none" : std::to_string(failures),
      results.size(),
      unsure > 0 ? fmt::format(" For {}, the runs are too few or too noisy to tell.", unsure) : "");
}

void write_budget_results(CheckResults results, const FormatOptions& options, Sink& sink) {
  if (options.format != Format::kColumn) {
    const NamedTable table{"check", "", result_table(results)};
    return write_tables({&table, 1}, options, sink);
  }
  // Lines, since a table that fits the terminal would cut the messages short.
  const size_t width = options.terminal_width.value_or(SIZE_MAX);
  const size_t indent = count_outcomes(results, Outcome::kUnsure) > 0 ? 8 : 6;
  std::vector<analysis::CheckResult> rows = worst_first(results);
  rows.resize(std::min(rows.size(), options.max_rows()));
  for (const analysis::CheckResult& result : rows) {
    std::string text = fmt::format("{}: {}", rule_label(result), result.limit);
    if (result.line) text += fmt::format(" (line {})", *result.line);
    if (!result.message.empty()) text += ": " + result.message;
    sink.write(wrap_text(text, width, fmt::format("{:<{}}", outcome_label(result.outcome), indent),
                         std::string(indent, ' ')));
  }
  sink.write(fmt::format("\n{}\n", summarize_results(results)));
}

std::string junit_xml(CheckResults results, std::string_view suite,
                      const std::string& budget_path) {
  const std::string file = xml_attribute(budget_path);
  std::string out = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites tests=\"{0}\" failures=\"{1}\">\n"
      "  <testsuite name=\"{2}\" tests=\"{0}\" failures=\"{1}\" errors=\"0\" skipped=\"{3}\">\n",
      results.size(), count_outcomes(results, Outcome::kFail), suite,
      count_outcomes(results, Outcome::kUnsure));
  // CI servers keep only one of the cases that have the same name.
  std::map<std::string, int> uses;
  for (const analysis::CheckResult& result : results) {
    std::string name = result.name.empty() ? result.limit : result.name + ": " + result.limit;
    if (const int use = ++uses[result.table + name]; use > 1) name += fmt::format(" ({})", use);
    out += fmt::format(R"(    <testcase classname="gpuprof.{}" name="{}")", result.table,
                       xml_attribute(name));
    if (result.line) out += fmt::format(R"( file="{}" line="{}")", file, *result.line);
    const std::string outcome = junit_outcome(result);
    out += outcome.empty() ? "/>\n" : fmt::format(">\n      {}\n    </testcase>\n", outcome);
  }
  return out + "  </testsuite>\n</testsuites>\n";
}

}  // namespace gpuprof::output
