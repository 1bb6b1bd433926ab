#include "cli/commands/commands.h"
#include "cli/flags/baseline_gate.h"
#include "cli/flags/result_output.h"
#include "output/verdicts/ci_reports.h"
#include "output/viewer/page.h"

namespace gpuprof::cli::commands {

int diff(Options& options, const Words& words) {
  Words paths;
  bool compares_whole_runs = false;
  bool is_html = false;
  ResultOutput output;
  TraceInput input;
  BaselineGate gate;
  options.positional("BASE NEW", paths, 0, SIZE_MAX,
                     "Before and after: each a trace, a folder or a quoted pattern");
  output.declare(options, "Rows in each table, 0 for all (default: 10 for people, else all)",
                 &is_html);
  options.flag("--whole-run", compares_whole_runs, "Compare the whole runs, and not their steps");
  input.declare_selection(options);
  input.declare_step(options);
  gate.declare(options);
  options.examples(
      "  gpuprof diff before.sqlite after.sqlite\n"
      "  gpuprof diff -f markdown --fail-above 5% --runs 'main.*.sqlite' 'branch.*.sqlite'");
  if (!options.parse(words)) return 0;
  ComparedRuns& sides = gate.sides();
  sides.check_sides(paths);
  sides.take_baseline_from(paths);
  gate.settle(input, output.overwrites());
  if (is_html && output.path() == "-" && terminal_width())
    fail("-f html writes a page; redirect it, or name a file with -o");
  if (gate.junit_path() == output.path())
    fail("--junit and the results would both go to '{}'; name another file", output.path());
  output.check(output.path());

  const std::vector<Words> new_files = sides.files_of(paths);
  analysis::Runs base = sides.read_baseline(input);
  analysis::Runs next = sides.read(input, new_files);
  analysis::Comparison comparison = compare_selected(
      input, base, next,
      compares_whole_runs ? analysis::Basis::kWholeRun : analysis::Basis::kStepIfAlike);
  const std::vector<analysis::CheckResult> results = gate.judge(base, next, comparison);
  if (output.format() == output::Format::kCsv || output.format() == output::Format::kTsv) {
    for (const std::string& warning : comparison.warnings) warn("{}", warning);
    if (comparison.footing.is_per_step)
      notice("the runs differ in length, so amounts are per step");
  }
  // A document is read far from the console that these went to.
  for (const analysis::Runs* runs : {&base, &next}) {
    const std::optional<std::string> doubt = sides.doubt_kind(*runs);
    if (doubt && output.format() != output::Format::kColumn) comparison.warnings.push_back(*doubt);
  }
  std::vector<std::string> failures;
  for (const analysis::CheckResult& result : results) {
    if (gate.is_on() && result.outcome == analysis::Outcome::kFail)
      failures.push_back(result.message);
  }
  output.write([&](const output::FormatOptions& format, Sink& sink) {
    if (is_html) return output::write_comparison_page(comparison, failures, sink);
    if (format.format == output::Format::kColumn)
      return output::write_comparison_columns(comparison, format, sink);
    if (format.format == output::Format::kMarkdown)
      return sink.write(output::gate_markdown(gate.gate(), results, comparison, format));
    output::write_comparison_data(comparison, gate.is_on() ? results : output::CheckResults(),
                                  format, sink);
  });
  return gate.is_on() ? gate.conclude(results, comparison) : 0;
}

}  // namespace gpuprof::cli::commands
