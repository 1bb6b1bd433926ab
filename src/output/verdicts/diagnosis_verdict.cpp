// The sentences that open a diagnosis.

#include "base/text/text.h"
#include "output/verdicts/diagnosis_report.h"

namespace gpuprof::output {
namespace {

using analysis::Finding;

/// A fix that saves less than this share of the steady state is not worth leading with.
constexpr double kLeastSavingPercent = 1;

Nanos steady_elapsed(const analysis::Diagnosis& diagnosis) {
  Nanos end = Nanos::min();
  for (const analysis::GpuAccount& gpu : diagnosis.gpus) end = std::max(end, gpu.use.span.end);
  return diagnosis.steps ? std::min(end - diagnosis.steps->steady_from(), diagnosis.elapsed())
                         : diagnosis.elapsed();
}

/// The first finding, unless it is the warm-up or saves next to nothing.
const Finding* leading_finding(const analysis::Diagnosis& diagnosis) {
  if (diagnosis.findings.empty()) return nullptr;
  const Finding& first = diagnosis.findings.front();
  const double share =
      analysis::percent(first.saving.likely.count(), steady_elapsed(diagnosis).count());
  return first.id != analysis::kWarmUpId && share >= kLeastSavingPercent ? &first : nullptr;
}

std::string duration_now(const analysis::Diagnosis& diagnosis, bool of_step) {
  return of_step && diagnosis.steps
             ? fmt::format("A step takes {}.", human_duration(diagnosis.steps->period.median))
             : fmt::format("The GPU's work takes {} from first to last.",
                           human_duration(diagnosis.elapsed()));
}

std::string duration_after(const analysis::Diagnosis& diagnosis, const analysis::Saving& saving,
                           bool of_step) {
  return human_duration(of_step && saving.step ? *saving.step
                                               : diagnosis.elapsed() - saving.likely);
}

std::string without_a_fix(const DiagnosisReport& report) {
  constexpr double kNearLimitsPercent = 80;
  const analysis::Diagnosis& diagnosis = report.diagnosis;
  if (diagnosis.main_idle_cause)
    return fmt::format("The GPU is idle for most of it, and the largest cause is \"{}\".",
                       analysis::kIdleCauses.at(index_of(*diagnosis.main_idle_cause)).label);
  if (!diagnosis.findings.empty() && diagnosis.findings.front().id != analysis::kWarmUpId)
    return "No one fix below would shorten it by much.";
  if (!diagnosis.findings.empty())
    return fmt::format("The only fault in the timeline is a warm-up of {}.",
                       human_duration(diagnosis.findings.front().saving.likely));
  if (report.hot_kernels.empty()) return "It has no kernels, and the timeline shows no fault.";
  if (report.hot_kernels.front().graph)
    return "The time lies in its CUDA graphs; record with --cuda-graph-trace=node to see their "
           "kernels.";
  const Nanos computing = total_time(
      diagnosis.gpus, [](const auto& gpu) { return analysis::total_length(gpu.use.compute); });
  if (computing < diagnosis.span() - diagnosis.span() / 5)
    return "No one cause is large or frequent enough for a finding.";
  return diagnosis.percent_near_limits >= kNearLimitsPercent
             ? "Nothing holds it back: the GPU is busy with kernels that are near its limits."
             : "The timeline shows no fault; gpuprof counters says how near the hot kernels are to "
               "the GPU's limits.";
}

}  // namespace

std::string DiagnosisReport::verdict() const {
  if (diagnosis.gpus.empty() && analysis.trace().recordings.front().format == "nvidia-smi")
    return "The log has samples, and no GPU work to account for. gpuprof stats shows them.";
  if (diagnosis.gpus.empty())
    return find_by(health, &Diagnostic::severity, Severity::kLoss) != nullptr
               ? "The trace is incomplete, and what is left of it has no GPU work."
               : "The trace has no GPU work, so there is nothing to account for.";
  const Finding* first = leading_finding(diagnosis);
  if (first == nullptr)
    return fmt::format("{} {}", duration_now(diagnosis, true), without_a_fix(*this));
  const bool of_step = first->saving.lies_in_steps;
  const std::string place = first->region == analysis::kRootRegion
                                ? ""
                                : fmt::format(" in \"{}\"", analysis.regions().name(first->region));
  if (first->remedy.is_guess)
    return fmt::format(
        "{} Most of it is in {}, and only gpuprof counters can tell why ({}).",
        duration_now(diagnosis, of_step),
        first->kernels.size() == 1 ? "one kernel" : counted(first->kernels.size(), "kernel"),
        first->id);
  return fmt::format("{} {} could bring it to about {} ({}{}).", duration_now(diagnosis, of_step),
                     first->remedy.action, duration_after(diagnosis, first->saving, of_step),
                     first->id, place);
}

std::string DiagnosisReport::outlook() const {
  const Finding* first = leading_finding(diagnosis);
  if (first == nullptr || first->remedy.is_guess) return {};
  std::vector<std::string> sentences;
  if (const auto& pace = first->saving.pace)
    sentences.push_back(fmt::format("The next limit is then {}, with {:.0f}% of the time.",
                                    pace->limit().label, pace->percent()));
  const auto& together = diagnosis.together;
  // Only if the other fixes add something.
  if (together &&
      together->saving.likely - first->saving.likely > steady_elapsed(diagnosis) / 100) {
    auto numbers = mapped(together->findings, [](size_t i) { return std::to_string(i + 1); });
    const std::string last = numbers.back();
    numbers.pop_back();
    const bool of_step = first->saving.lies_in_steps;
    sentences.push_back(fmt::format("Fixes {} and {} together could bring {} to about {}.",
                                    join(numbers, ", "), last, of_step ? "a step" : "it",
                                    duration_after(diagnosis, together->saving, of_step)));
  }
  const double error = analysis::percent((diagnosis.replayed - diagnosis.measured).count(),
                                         diagnosis.measured.count());
  if (std::abs(error) > kLargestReplayErrorPercent)
    sentences.push_back(fmt::format(
        "These figures are rough: a replay of the run as it is comes out {:.0f}% too {}.",
        std::abs(error), error < 0 ? "short" : "long"));
  return join(sentences, " ");
}

std::string DiagnosisReport::describe(const Finding& finding) const {
  const analysis::Saving& saving = finding.saving;
  if (finding.id == analysis::kWarmUpId)
    return fmt::format("{} ({:.0f}%)", human_duration(saving.likely), saving_percent(saving));
  if (finding.remedy.is_guess)
    return fmt::format("could save anything up to {}", human_duration(saving.high));
  if (analysis::percent(saving.likely.count(), steady_elapsed(diagnosis).count()) <
      kLeastSavingPercent)
    return "saves little by itself";
  return fmt::format("saves about {} ({:.0f}%; {} to {})", human_duration(saving.likely),
                     saving_percent(saving), human_duration(saving.low),
                     human_duration(saving.high));
}

}  // namespace gpuprof::output
