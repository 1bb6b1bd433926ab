#include "cli/flags/baseline_gate.h"

#include "analysis/compare/growth_gate.h"
#include "analysis/diagnosis/diagnosis.h"
#include "base/system/console.h"
#include "output/verdicts/ci_reports.h"

namespace gpuprof::cli {

void declare_baseline(Options& options, std::vector<std::string>& paths) {
  options.parsed("--baseline", "TRACE", "The trace to compare with; repeat it for each rank",
                 [&paths](const std::string& path) { paths.push_back(path); });
}

void BaselineGate::declare(Options& options) {
  options.group("Gate");
  declare_baseline(options, paths_);
  options.parsed("--fail-above", "P%",
                 "Exit 1 if kernel time, copy time, or a large kernel or region grew by more",
                 max_percent_, analysis::parse_percent);
}

Parts BaselineGate::prepare(const TraceInput& input) {
  if (paths_.empty() && !max_percent_) return {};
  if (paths_.empty()) fail("--fail-above needs a trace to compare with; add --baseline TRACE");
  if (!max_percent_) fail("--baseline needs a limit; add --fail-above 5%, or use gpuprof diff");
  baseline_ = input.digest_of(paths_);
  return analysis::kDiagnosisParts;
}

int BaselineGate::judge(const TraceInput& input, const Trace& trace) const {
  if (!baseline_ || !max_percent_) return 0;
  const analysis::GrowthVerdict verdict = analysis::judge_growth(
      *baseline_, analysis::make_digest(trace, input.region_options()), *max_percent_);
  for (const std::string& warning : verdict.warnings) warn("{}", warning);
  for (const std::string& fault : verdict.faults) notice("FAIL: {}", fault);
  for (const analysis::Change& change : verdict.breaches)
    notice("FAIL: {}", output::describe_change(change));
  notice("{} the limit of +{:g}% against {}", verdict.has_passed() ? "passed" : "failed",
         *max_percent_, baseline_->path);
  return verdict.has_passed() ? 0 : kGateFailedStatus;
}

}  // namespace gpuprof::cli
