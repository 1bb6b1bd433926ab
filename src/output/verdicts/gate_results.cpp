#include "output/verdicts/ci_reports.h"
#include "output/verdicts/elapsed_text.h"

namespace gpuprof::output {
namespace {

using analysis::CheckResult;
using analysis::GateVerdict;
using analysis::Outcome;

constexpr const char* kGrowthLimit = "max_time_growth";

std::string describe_certainty(const GateVerdict& verdict, Outcome outcome,
                               const std::optional<analysis::Bounds>& bounds) {
  if (!verdict.gate.needs_confidence) return "";
  if (!bounds) return "; the runs are too few to tell, so record 5 a side";
  return fmt::format("; {}{}", describe_ratio_bounds(*bounds),
                     outcome == Outcome::kUnsure ? ", so the runs are too noisy to tell" : "");
}

CheckResult elapsed_result(const GateVerdict& verdict, Outcome outcome,
                           const analysis::ElapsedChange& elapsed) {
  CheckResult result{"elapsed", "elapsed time", kGrowthLimit, outcome};
  result.message = describe_elapsed(elapsed) + describe_certainty(verdict, outcome, elapsed.bounds);
  if (outcome == Outcome::kFail && !elapsed.causes.empty()) {
    const analysis::Cause& first = elapsed.causes.front();
    result.message +=
        fmt::format("; the main cause is {} ({})", cause_name(first, Spelling::kShort),
                    signed_duration(static_cast<double>(first.change)));
  }
  return result;
}

CheckResult breach_result(const GateVerdict& verdict, const GateVerdict::Breach& breach) {
  const analysis::Change& change = breach.change;
  CheckResult result{std::string(subject_key(change.subject)), change.name, kGrowthLimit,
                     breach.outcome};
  result.message = describe_change(change) + (breach.is_per_step ? " per step" : "");
  result.message += breach.outcome == Outcome::kNote
                        ? ", but the elapsed time fell by more than the limit"
                        : describe_certainty(verdict, breach.outcome, breach.bounds);
  return result;
}

}  // namespace

std::vector<CheckResult> gate_results(const GateVerdict& verdict,
                                      const analysis::Comparison& comparison) {
  std::vector<CheckResult> results = mapped(verdict.faults, [](const std::string& fault) {
    return CheckResult{"capture", "", "is_whole", Outcome::kFail, fault};
  });
  if (results.empty()) results.push_back({"capture", "", "is_whole", Outcome::kPass});
  if (verdict.elapsed)
    results.push_back(elapsed_result(verdict, *verdict.elapsed, comparison.elapsed));
  for (const GateVerdict::Breach& breach : verdict.breaches)
    results.push_back(breach_result(verdict, breach));
  if (verdict.breaches.empty() && verdict.gate.mode != analysis::Gate::Mode::kTime) {
    // Said here if the elapsed time is not there to say it.
    const bool lacks_runs =
        verdict.gate.needs_confidence && !comparison.elapsed.bounds && !verdict.elapsed;
    results.push_back({"work", "kernels, copies and regions", kGrowthLimit,
                       lacks_runs ? Outcome::kUnsure : Outcome::kPass,
                       lacks_runs ? "the runs are too few to tell, so record 5 a side" : ""});
  }
  return results;
}

}  // namespace gpuprof::output
