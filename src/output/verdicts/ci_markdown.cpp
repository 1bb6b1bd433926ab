#include "base/text/text.h"
#include "output/verdicts/ci_reports.h"
#include "output/verdicts/elapsed_text.h"

namespace gpuprof::output {
namespace {

using analysis::Outcome;

constexpr size_t kRowsInPullRequest = 10;

std::string escaped(std::string_view text) {
  std::string out;
  append_markdown(out, text);
  return out;
}

std::string markdown_table(const Table& table, size_t max_rows) {
  StringSink sink;
  write_readable_markdown(table, max_rows, sink);
  return std::string(sink.text());
}

std::string folded(std::string_view summary, const std::string& content) {
  return fmt::format("\n<details><summary>{}</summary>\n{}\n</details>\n", summary, content);
}

std::string cause_table(const analysis::ElapsedChange& elapsed, size_t most) {
  std::string out = fmt::format("\n| Cause | Change{} |\n| --- | ---: |\n",
                                elapsed.is_per_step() ? " per step" : "");
  for (const CauseLine& line : main_causes(elapsed, most)) {
    out += fmt::format("| {} | {} |\n", escaped(line.name),
                       signed_duration(static_cast<double>(line.change)));
  }
  return out;
}

std::string elapsed_markdown(const analysis::Comparison& comparison) {
  constexpr size_t kMainCauses = 3;
  const analysis::ElapsedChange& elapsed = comparison.elapsed;
  std::string out = fmt::format("\n**{}**\n{}\n", escaped(elapsed_headline(elapsed)),
                                escaped(join(elapsed_notes(elapsed), " ")));
  if (elapsed.verdict != analysis::ElapsedChange::Verdict::kSame)
    out += cause_table(elapsed, kMainCauses);
  for (const std::string& warning : comparison.warnings)
    out += fmt::format("\n> **Warning:** {}\n", escaped(warning));
  return out;
}

std::string changes_markdown(const analysis::Comparison& comparison, size_t max_rows) {
  std::string out = fmt::format("\nBase: {}. New: {}.\n", escaped(comparison.base.path),
                                escaped(comparison.next.path));
  if (!comparison.elapsed.causes.empty())
    out += "\n#### Causes\n" + cause_table(comparison.elapsed, max_rows);
  out += fmt::format("\n{}\n", escaped(join(changes_summary(comparison), " ")));
  for (const NamedTable& named : comparison_tables(comparison))
    out += fmt::format("\n#### {}\n\n{}", named.title, markdown_table(named.table, max_rows));
  return folded("All changes", out);
}

std::string result_list(const std::vector<analysis::CheckResult>& results, size_t most) {
  std::string out = results.empty() ? "" : "\n";
  for (size_t i = 0; i < std::min(results.size(), most); ++i) {
    out +=
        fmt::format("- {}: {}\n", outcome_label(results[i].outcome), escaped(results[i].message));
  }
  return results.size() > most ? out + fmt::format("- and {} more\n", results.size() - most) : out;
}

}  // namespace

std::string gate_markdown(const analysis::Gate& gate, CheckResults results,
                          const analysis::Comparison& comparison, const FormatOptions& options) {
  constexpr size_t kResultsInView = 3;
  const size_t max_rows = options.max_rows(kRowsInPullRequest);
  auto listed = filtered(results, [](auto& result) { return result.outcome != Outcome::kPass; });
  sort_by(listed, [](auto& result) { return result.outcome; });
  const Outcome worst = listed.empty() ? Outcome::kPass : listed.front().outcome;
  std::string out = fmt::format("### gpuprof: {} the limit of +{:g}%\n",
                                worst == Outcome::kFail     ? "Failed"
                                : worst == Outcome::kUnsure ? "Passed, but may be over"
                                                            : "Passed",
                                gate.max_percent);
  out += elapsed_markdown(comparison);
  // If the elapsed time fails, the lines above say why, and the work that grew is detail.
  const auto is_slower = [](auto& it) {
    return it.table == "elapsed" && it.outcome == Outcome::kFail;
  };
  const bool has_slowed = std::ranges::any_of(listed, is_slower);
  std::erase_if(listed, is_slower);
  const auto in_view = filtered(listed, [&](const analysis::CheckResult& result) {
    return result.table == "capture" || (!has_slowed && result.outcome != Outcome::kNote);
  });
  out += result_list(in_view, kResultsInView);
  if (listed.size() > std::min(in_view.size(), kResultsInView))
    out +=
        folded("Work that grew by more than the limit", result_list(listed, options.max_rows(50)));
  return out + changes_markdown(comparison, max_rows);
}

std::string budget_markdown(CheckResults results, const analysis::Comparison* comparison,
                            const FormatOptions& options) {
  std::string out = fmt::format("### gpuprof check\n\n{}\n", summarize_results(results));
  const auto passes = filtered(results, [](auto& it) { return it.outcome == Outcome::kPass; });
  const auto others = filtered(results, [](auto& it) { return it.outcome != Outcome::kPass; });
  if (!others.empty()) out += "\n" + markdown_table(result_table(others), options.max_rows());
  if (comparison != nullptr) out += elapsed_markdown(*comparison);
  if (!passes.empty()) {
    out += folded("Checks that passed",
                  "\n" + markdown_table(result_table(passes), options.max_rows()));
  }
  if (comparison == nullptr) return out;
  return out + changes_markdown(*comparison, options.max_rows(kRowsInPullRequest));
}

}  // namespace gpuprof::output
