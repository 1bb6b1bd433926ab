#include "cli/flags/baseline_gate.h"

#include "analysis/compare/likeness.h"
#include "cli/flags/result_output.h"
#include "output/verdicts/ci_reports.h"

namespace gpuprof::cli {

namespace {

using analysis::Gate;
using analysis::Outcome;

}  // namespace

void borrow_steps(analysis::Digest& run, const analysis::Digest& other,
                  const std::function<analysis::Digest(const std::string& step)>& digest_with) {
  if (other.step_region.empty() || !other.has_gpu_work()) return;
  const auto is_step = [&](const analysis::Tally& tally) {
    return tally.subject == analysis::Subject::kRegion && tally.alias == other.step_region &&
           tally.whole.time > 0;
  };
  if (run.steps > 0 || std::ranges::none_of(run.tallies, is_step)) return;
  try {
    analysis::Digest retried = digest_with(other.step_region);
    if (retried.steps > 1 && have_like_counts(retried, other)) run = std::move(retried);
  } catch (const Error&) {
    // They launch nothing in the process that has them, so they are no steps.
    return;
  }
}

void BaselineGate::declare(Options& options) {
  options.group("Gate");
  sides_.declare(options);
  options.parsed("--fail-above", "P%",
                 "Exit 1 if the elapsed time, or a large kernel, copy or region, grew by more",
                 max_percent_, analysis::parse_percent);
  options.parsed("--gate", "both|time|work",
                 "Limit the elapsed time, the summed work of kernels, copies and regions, or both "
                 "(default)",
                 [this](const std::string& name) {
                   mode_ = static_cast<Gate::Mode>(choose(name, "both time work"));
                 });
  options.text("--junit", junit_path_, "FILE", "Also write the gate's results as JUnit XML");
}

void BaselineGate::settle(const TraceInput& input, bool overwrite) {
  if (is_on() && !sides_.has_baseline())
    fail("--fail-above needs a trace to compare with; add --baseline TRACE");
  if (!is_on() && (mode_ || !junit_path_.empty()))
    fail("{} needs a limit; add --fail-above 5%", mode_ ? "--gate" : "--junit");
  // A selection of some work asks about that work, and not about the gaps between.
  const Gate::Mode usual = input.selects_some_work() ? Gate::Mode::kWork : Gate::Mode::kBoth;
  gate_ = {mode_.value_or(usual), max_percent_.value_or(Gate::kUsualLimit), sides_.are_repeats()};
  overwrite_ = overwrite;
  if (junit_path_ == "-") fail("--junit needs a file, since the results go to the console");
  if (!junit_path_.empty()) check_writable(junit_path_, overwrite);
}

std::vector<analysis::CheckResult> BaselineGate::judge(
    const analysis::Runs& base, const analysis::Runs& next,
    const analysis::Comparison& comparison) const {
  return output::gate_results(analysis::judge(gate_, base, next, comparison), comparison);
}

int BaselineGate::conclude(std::span<const analysis::CheckResult> results,
                           const analysis::Comparison& comparison) const {
  if (!junit_path_.empty())
    write_result_file(junit_path_, output::junit_xml(results, "gpuprof gate"), overwrite_);
  for (const analysis::CheckResult& result : results) {
    if (!result.message.empty())
      notice("{}: {}", output::outcome_label(result.outcome), result.message);
  }
  const bool has_failed = count_outcomes(results, Outcome::kFail) > 0;
  const bool is_unsure = !has_failed && count_outcomes(results, Outcome::kUnsure) > 0;
  notice("{} the limit of +{:g}% against {}{}", has_failed ? "failed" : "passed", gate_.max_percent,
         comparison.base.path, is_unsure ? ", but the runs cannot rule out a slowdown" : "");
  return has_failed ? kGateFailedStatus : 0;
}

analysis::Comparison compare_selected(const TraceInput& input, analysis::Runs& base,
                                      analysis::Runs& next, analysis::Basis basis) {
  if (basis == analysis::Basis::kStepIfAlike) {
    for (auto [runs, others] : {std::pair(&base, &next), std::pair(&next, &base)}) {
      for (analysis::Digest& run : *runs)
        borrow_steps(run, others->front(),
                     [&](auto& step) { return input.digest_of(run.files, step); });
    }
  }
  return compare_as_selected(input, base, next, basis);
}

analysis::Comparison compare_as_selected(const TraceInput& input, const analysis::Runs& base,
                                         const analysis::Runs& next, analysis::Basis basis) {
  analysis::Comparison comparison = analysis::compare(base, next, basis);
  if (input.selects_some_work()) {
    comparison.warnings.emplace_back(
        "the elapsed time includes what --region, --kernel or --stream leaves out, as idle time; "
        "the gate limits only the work, unless --gate says otherwise");
  }
  return comparison;
}

}  // namespace gpuprof::cli
