#include <fcntl.h>

#include "cli/commands/commands.h"
#include "cli/flags/baseline_gate.h"
#include "cli/flags/result_output.h"
#include "output/verdicts/ci_reports.h"

namespace gpuprof::cli::commands {
namespace {

analysis::Budget read_budget(const std::string& path, bool has_baseline) {
  analysis::Budget budget = analysis::parse_budget(File::open(path, O_RDONLY).read_text(), path);
  for (const analysis::BudgetRule& rule : budget) {
    for (const analysis::BudgetLimit& limit : rule.limits) {
      if (limit.is_relative() && !has_baseline)
        fail("{}:{}: {} is relative; add --baseline TRACE", path, limit.line, limit.key());
    }
  }
  return budget;
}

/// A single run is loaded as by any other command, whose messages need not name the file.
analysis::Runs read_runs(TraceInput& input, const ComparedRuns& sides) {
  sides.check_sides(input.paths());
  const std::vector<Words> files = sides.files_of(input.paths());
  if (files.size() > 1) return sides.read(input, files);
  input.set_paths(files.front());
  analysis::Runs runs;
  runs.push_back(analysis::make_digest(input.load(analysis::kDigestParts), input.region_options()));
  sides.check_kind(runs);
  return runs;
}

}  // namespace

int check(Options& options, const Words& words) {
  TraceInput input;
  ResultOutput output;
  std::string budget_path;
  std::string junit_path;
  std::string new_budget_path;
  ComparedRuns sides;
  std::optional<double> headroom;
  options.text("--budget", budget_path, "FILE", "The limits, in TOML");
  sides.declare(options);
  options.text("--junit", junit_path, "FILE", "Also write the results as JUnit XML");
  output.declare(options, "Results to list, failures first (default: all)");
  options.group("Starting a budget");
  options.text("--write-budget", new_budget_path, "FILE",
               "Write a budget that the trace passes, and check nothing");
  options.parsed("--headroom", "P%", "How much that budget allows beyond the trace (default: 10%)",
                 headroom, analysis::parse_percent);
  input.declare(options);
  input.declare_step(options);
  options.examples(
      "  gpuprof check --write-budget budget.toml good.sqlite\n"
      "  gpuprof check --budget budget.toml --baseline good.sqlite --junit gpu.xml run.sqlite");
  if (!options.parse(words)) return 0;

  if (!new_budget_path.empty()) {
    constexpr double kUsualHeadroom = 10;
    if (!budget_path.empty() || sides.has_baseline() || !junit_path.empty())
      fail("--write-budget checks nothing; run it without --budget, --baseline and --junit");
    if (sides.are_repeats())
      fail("--write-budget takes one run; name a typical one, without --runs");
    output.check(new_budget_path);
    const analysis::Digest digest = std::move(read_runs(input, sides).front());
    if (digest.is_empty())
      fail("{} has no GPU work and no ranges to set limits on; record it again", digest.path);
    output.write_file(new_budget_path,
                      output::starting_budget(digest, headroom.value_or(kUsualHeadroom)));
    return 0;
  }

  if (headroom) fail("--headroom is for --write-budget; to loosen a limit, edit the budget");
  if (budget_path.empty())
    fail("--budget is missing; gpuprof check --write-budget budget.toml writes one to start from");
  const analysis::Budget budget = read_budget(budget_path, sides.has_baseline());
  if (junit_path == output.path())
    fail("--junit and the results would both go to '{}'; name another file", junit_path);
  output.check(output.path());
  if (!junit_path.empty()) output.check(junit_path);

  analysis::Runs baseline = sides.read_baseline(input);
  analysis::Runs runs = read_runs(input, sides);
  if (!baseline.empty()) {
    for (const std::string& difference : setup_differences(baseline[0].setup, runs[0].setup))
      warn("{}", difference);
  }
  const auto results = analysis::check_budget(budget, runs, baseline, sides.are_repeats());
  if (!junit_path.empty())
    output.write_file(junit_path, output::junit_xml(results, "gpuprof check", budget_path));
  output.write([&](const output::FormatOptions& format, Sink& sink) {
    if (format.format != output::Format::kMarkdown)
      return output::write_budget_results(results, format, sink);
    std::optional<analysis::Comparison> comparison;
    if (!baseline.empty())
      comparison = compare_selected(input, baseline, runs, analysis::Basis::kStepIfAlike);
    sink.write(output::budget_markdown(results, comparison ? &*comparison : nullptr, format));
  });
  const size_t failures = count_outcomes(results, analysis::Outcome::kFail);
  const size_t unsure = count_outcomes(results, analysis::Outcome::kUnsure);
  if (output.format() != output::Format::kColumn || output.path() != "-") {
    if (unsure > 0)
      warn("the runs are too few or too noisy to tell for {}", counted(unsure, "check"));
    if (failures > 0) notice("failed {} of {} checks", failures, results.size());
  }
  return failures > 0 ? kGateFailedStatus : 0;
}

}  // namespace gpuprof::cli::commands
