#include <fcntl.h>

#include "analysis/compare/budget_file.h"
#include "analysis/diagnosis/diagnosis.h"
#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/flags/baseline_gate.h"
#include "cli/flags/result_output.h"
#include "cli/flags/trace_input.h"
#include "output/verdicts/budget_report.h"
#include "output/verdicts/starting_budget.h"

namespace gpuprof::cli::commands {
namespace {

class CheckCommand {
 public:
  void declare(Options& options) {
    options.text("--budget", budget_path_, "FILE", "The limits, in TOML");
    declare_baseline(options, baseline_paths_);
    options.text("--junit", junit_path_, "FILE", "Also write the results as JUnit XML");
    output_.declare(options, "Results to list, failures first (default: all)");
    options.group("Starting a budget");
    options.text("--write-budget", new_budget_path_, "FILE",
                 "Write a budget that the trace passes, and check nothing");
    options.parsed("--headroom", "P%",
                   "How much that budget allows beyond the trace (default: 10%)",
                   [this](const std::string& text) { headroom_ = analysis::parse_percent(text); });
    input_.declare(options);
  }

  int run() {
    if (!new_budget_path_.empty()) return write_budget();
    if (headroom_) fail("--headroom is for --write-budget; to loosen a limit, edit the budget");
    if (budget_path_.empty())
      fail(
          "--budget is missing; gpuprof check --write-budget budget.toml writes one to start from");
    const analysis::Budget budget = read_budget();
    if (junit_path_ == output_.path())
      fail("--junit and the results would both go to '{}'; name another file", junit_path_);
    output_.check(output_.path());
    if (!junit_path_.empty()) output_.check(junit_path_);

    std::optional<analysis::Digest> baseline;
    if (!baseline_paths_.empty()) baseline = input_.digest_of(baseline_paths_);
    const analysis::Digest digest = digest_trace();
    if (baseline) {
      for (const std::string& difference :
           analysis::setup_differences(baseline->setup, digest.setup))
        warn("{}", difference);
    }
    const auto results = analysis::check_budget(budget, digest, baseline ? &*baseline : nullptr);
    if (!junit_path_.empty())
      output_.write_file(junit_path_, output::junit_xml(results, budget_path_));
    output_.write([&](const output::FormatOptions& format, Sink& sink) {
      output::write_budget_results(results, format, sink);
    });
    const size_t failures = analysis::count_failures(results);
    if (failures > 0 && (output_.format() != output::Format::kColumn || output_.path() != "-"))
      notice("failed {} of {} checks", failures, results.size());
    return failures > 0 ? kGateFailedStatus : 0;
  }

 private:
  analysis::Digest digest_trace() {
    return analysis::make_digest(input_.load(analysis::kDiagnosisParts), input_.region_options());
  }

  analysis::Budget read_budget() const {
    analysis::Budget budget =
        analysis::parse_budget(File::open(budget_path_, O_RDONLY).read_to_end(), budget_path_);
    for (const analysis::BudgetRule& rule : budget) {
      for (const analysis::BudgetLimit& limit : rule.limits) {
        if (limit.is_relative() && baseline_paths_.empty())
          fail("{}:{}: {} is relative; add --baseline TRACE", budget_path_, limit.line,
               limit.key());
      }
    }
    return budget;
  }

  int write_budget() {
    constexpr double kUsualHeadroom = 10;
    if (!budget_path_.empty() || !baseline_paths_.empty() || !junit_path_.empty())
      fail("--write-budget checks nothing; run it without --budget, --baseline and --junit");
    output_.check(new_budget_path_);
    const analysis::Digest digest = digest_trace();
    if (digest.is_empty())
      fail("{} has no GPU work and no ranges to set limits on; record it again", digest.path);
    output_.write_file(new_budget_path_,
                       output::starting_budget(digest, headroom_.value_or(kUsualHeadroom)));
    return 0;
  }

  TraceInput input_;
  ResultOutput output_;
  std::string budget_path_;
  std::string junit_path_;
  std::string new_budget_path_;
  Words baseline_paths_;
  std::optional<double> headroom_;
};

}  // namespace

int check(Options& options, const Words& words) {
  CheckCommand command;
  command.declare(options);
  options.examples(
      "  gpuprof check --write-budget budget.toml good.sqlite\n"
      "  gpuprof check --budget budget.toml --baseline good.sqlite --junit gpu.xml run.sqlite");
  return options.parse(words) ? command.run() : 0;
}

}  // namespace gpuprof::cli::commands
