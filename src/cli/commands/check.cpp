#include <fcntl.h>

#include "analysis/diagnosis/diagnosis.h"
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

analysis::Digest digest_trace(TraceInput& input) {
  return analysis::make_digest(input.load(analysis::kDiagnosisParts), input.region_options());
}

}  // namespace

int check(Options& options, const Words& words) {
  TraceInput input;
  ResultOutput output;
  std::string budget_path;
  std::string junit_path;
  std::string new_budget_path;
  Words baseline_paths;
  std::optional<double> headroom;
  options.text("--budget", budget_path, "FILE", "The limits, in TOML");
  declare_baseline(options, baseline_paths);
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
    if (!budget_path.empty() || !baseline_paths.empty() || !junit_path.empty())
      fail("--write-budget checks nothing; run it without --budget, --baseline and --junit");
    output.check(new_budget_path);
    const analysis::Digest digest = digest_trace(input);
    if (digest.is_empty())
      fail("{} has no GPU work and no ranges to set limits on; record it again", digest.path);
    output.write_file(new_budget_path,
                      output::starting_budget(digest, headroom.value_or(kUsualHeadroom)));
    return 0;
  }

  if (headroom) fail("--headroom is for --write-budget; to loosen a limit, edit the budget");
  if (budget_path.empty())
    fail("--budget is missing; gpuprof check --write-budget budget.toml writes one to start from");
  const analysis::Budget budget = read_budget(budget_path, !baseline_paths.empty());
  if (junit_path == output.path())
    fail("--junit and the results would both go to '{}'; name another file", junit_path);
  output.check(output.path());
  if (!junit_path.empty()) output.check(junit_path);

  std::optional<analysis::Digest> baseline;
  if (!baseline_paths.empty()) baseline = input.digest_of(baseline_paths);
  const analysis::Digest digest = digest_trace(input);
  if (baseline) {
    for (const std::string& difference : analysis::setup_differences(baseline->setup, digest.setup))
      warn("{}", difference);
  }
  const auto results = analysis::check_budget(budget, digest, baseline ? &*baseline : nullptr);
  if (!junit_path.empty()) output.write_file(junit_path, output::junit_xml(results, budget_path));
  output.write([&](const output::FormatOptions& format, Sink& sink) {
    output::write_budget_results(results, format, sink);
  });
  const size_t failures = analysis::count_failures(results);
  if (failures > 0 && (output.format() != output::Format::kColumn || output.path() != "-"))
    notice("failed {} of {} checks", failures, results.size());
  return failures > 0 ? kGateFailedStatus : 0;
}

}  // namespace gpuprof::cli::commands
