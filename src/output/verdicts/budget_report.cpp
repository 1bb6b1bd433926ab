#include "base/text/text.h"
#include "model/names.h"
#include "output/verdicts/ci_reports.h"

namespace gpuprof::output {
namespace {

/// "kernel gemm"
std::string rule_label(const analysis::BudgetResult& result) {
  constexpr size_t kWidth = 60;
  if (result.name.empty()) return result.table;
  return fmt::format(
      "{} {}", result.table,
      result.table == "kernel" ? shorten_signature(printable(result.name), kWidth) : result.name);
}

Table result_table(std::vector<analysis::BudgetResult> results) {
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
  return make_table(columns, std::move(results),
                    [](const analysis::BudgetResult& result, Row& row) {
                      row.add(result.has_passed ? "pass" : "FAIL", result.line, rule_label(result),
                              result.table, result.name, result.limit, result.measured,
                              result.baseline, result.allowed, result.message);
                    });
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

}  // namespace

void write_budget_results(std::span<const analysis::BudgetResult> results, FormatOptions options,
                          Sink& sink) {
  std::vector<analysis::BudgetResult> rows(results.begin(), results.end());
  sort_by(rows, [](const analysis::BudgetResult& result) { return result.has_passed; });
  const size_t failures = analysis::count_failures(results);
  const std::string verdict =
      failures == 0 ? fmt::format("Passed all {} checks.", results.size())
                    : fmt::format("Failed {} of {} checks.", failures, results.size());
  if (options.format == Format::kColumn) {
    // Lines, since a table that fits the terminal would cut the messages short.
    const size_t width = options.terminal_width.value_or(SIZE_MAX);
    rows.resize(std::min(rows.size(), options.max_rows()));
    for (const analysis::BudgetResult& result : rows) {
      std::string text = fmt::format("{}: {}", rule_label(result), result.limit);
      if (result.line) text += fmt::format(" (line {})", *result.line);
      if (!result.message.empty()) text += ": " + result.message;
      sink.write(wrap_text(text, width, result.has_passed ? "pass  " : "FAIL  ", "      "));
    }
    return sink.write(fmt::format("\n{}\n", verdict));
  }
  const NamedTable table{"check", "", result_table(std::move(rows))};
  if (options.format != Format::kMarkdown) return write_tables({&table, 1}, options, sink);
  sink.write(fmt::format("### gpuprof check\n\n{}\n\n", verdict));
  write_readable_markdown(table.table, options.max_rows(), sink);
}

std::string junit_xml(std::span<const analysis::BudgetResult> results,
                      const std::string& budget_path) {
  const std::string file = xml_attribute(budget_path);
  std::string out = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites tests=\"{0}\" failures=\"{1}\">\n"
      "  <testsuite name=\"gpuprof check\" tests=\"{0}\" failures=\"{1}\" errors=\"0\">\n",
      results.size(), analysis::count_failures(results));
  // CI servers keep only one of the cases that have the same name.
  std::map<std::string, int> uses;
  for (const analysis::BudgetResult& result : results) {
    std::string name = result.name.empty() ? result.limit : result.name + ": " + result.limit;
    if (const int use = ++uses[result.table + name]; use > 1) name += fmt::format(" ({})", use);
    out += fmt::format(R"(    <testcase classname="gpuprof.{}" name="{}")", result.table,
                       xml_attribute(name));
    if (result.line) out += fmt::format(R"( file="{}" line="{}")", file, *result.line);
    out += result.has_passed
               ? "/>\n"
               : fmt::format(">\n      <failure message=\"{0}\">{0}</failure>\n    </testcase>\n",
                             xml_attribute(result.message));
  }
  return out + "  </testsuite>\n</testsuites>\n";
}

}  // namespace gpuprof::output
