#include "cli/commands/commands.h"
#include "cli/flags/result_output.h"
#include "cli/flags/trace_input.h"
#include "output/verdicts/ci_reports.h"
#include "output/viewer/page.h"

namespace gpuprof::cli::commands {

int diff(Options& options, const Words& words) {
  Words paths;
  bool compares_whole_runs = false;
  bool is_html = false;
  ResultOutput output;
  TraceInput input;
  options.positional("BASE NEW", paths, 0, 2, "The trace from before, and the one from after");
  output.declare(options, "Rows in each table, 0 for all (default: 10 for people, else all)",
                 &is_html);
  options.flag("--whole-run", compares_whole_runs,
               "Compare totals, even if the numbers of steps differ");
  input.declare_selection(options);
  input.declare_step(options);
  options.examples(
      "  gpuprof diff before.sqlite after.sqlite\n"
      "  gpuprof diff -f markdown --skip-first 'step *:3' main.sqlite branch.sqlite");
  if (!options.parse(words)) return 0;
  if (paths.size() < 2) fail("diff needs two traces; write gpuprof diff BASE NEW");
  if (is_html && output.path() == "-" && terminal_width())
    fail("-f html writes a page; redirect it, or name a file with -o");
  output.check(output.path());

  const analysis::Digest base = input.digest_of({paths[0]});
  const analysis::Comparison comparison = analysis::compare(
      base, input.digest_of({paths[1]}),
      compares_whole_runs ? analysis::Basis::kWholeRun : analysis::Basis::kPerStepIfCountsDiffer);
  if (output.format() == output::Format::kCsv || output.format() == output::Format::kTsv) {
    for (const std::string& warning : comparison.warnings) warn("{}", warning);
    if (comparison.is_per_step) notice("the numbers of steps differ, so amounts are per step");
  }
  output.write([&](const output::FormatOptions& format, Sink& sink) {
    is_html ? output::write_comparison_page(comparison, sink)
            : output::write_comparison(comparison, format, sink);
  });
  return 0;
}

}  // namespace gpuprof::cli::commands
