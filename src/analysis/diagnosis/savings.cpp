#include "analysis/diagnosis/savings.h"

namespace gpuprof::analysis {
namespace {

using replay::length_of;
using replay::to_nanos;

/// A real fix changes more than its edit does, so a range is at least this wide on each side.
constexpr double kModelError = 0.2;
constexpr size_t kMostTogether = 3;
/// Pieces stay in the processor's cache, and are long against the GPU's queue.
constexpr size_t kOpsInPiece = 1 << 16;
constexpr size_t kOpsInPiecePerGpu = 1 << 14;

class Pricer {
 public:
  Pricer(const replay::Schedule& schedule, Diagnosis& diagnosis)
      : diagnosis_(diagnosis),
        forecaster_(schedule, diagnosis.steps,
                    std::max(kOpsInPiece, kOpsInPiecePerGpu * diagnosis.gpus.size())) {}

  void price_each() {
    std::vector<replay::Forecaster::Request> requests;
    for (const Finding& finding : diagnosis_.findings) {
      if (!finding.remedy.edit) continue;
      for (const Scenario scenario : kScenarios)
        requests.push_back({edit_of({&finding}, scenario), scenario == Scenario::kLikely});
    }
    const replay::Forecasts forecasts = forecaster_.run(requests);
    diagnosis_.measured = forecasts.measured;
    diagnosis_.replayed = forecasts.replayed;
    const replay::Forecast* next = forecasts.edited.data();
    for (Finding& finding : diagnosis_.findings) {
      const Remedy& remedy = finding.remedy;
      Estimate saved = remedy.most.value_or(Estimate{HUGE_VAL, HUGE_VAL, HUGE_VAL});
      const replay::Forecast* likely = nullptr;
      if (remedy.edit) {
        saved = {std::min(saved.poor, next[0].saving), std::min(saved.likely, next[1].saving),
                 std::min(saved.good, next[2].saving)};
        likely = &next[1];
        next += kScenarios.size();
      }
      finding.saving = saving_of(saved, likely);
      if (!remedy.edit && finding.id != kWarmUpId) spread_over_steps(finding.saving);
    }
  }

  void price_together() {
    std::vector<const Finding*> top;
    for (const Finding& finding : diagnosis_.findings) {
      if (top.size() < kMostTogether && finding.remedy.edit && !finding.remedy.is_guess)
        top.push_back(&finding);
    }
    if (top.size() < 2 || top.front() != diagnosis_.findings.data()) return;
    const replay::Forecast forecast =
        forecaster_.run({{edit_of(top, Scenario::kLikely), true}}).edited.front();
    const Saving& first = top.front()->saving;
    const double likely = std::max(forecast.saving, length_of(first.likely));
    // As uncertain as its parts are.
    const auto scaled = [&](Nanos Saving::*end) {
      const auto sum = [&](Nanos Saving::*member) {
        return length_of(total_time(top, [&](const Finding* one) { return one->saving.*member; }));
      };
      return likely * sum(end) / std::max(sum(&Saving::likely), 1.0);
    };
    diagnosis_.together = {
        mapped(top, [&](const Finding* one) -> size_t { return one - top.front(); }),
        saving_of({scaled(&Saving::low), likely, scaled(&Saving::high)}, &forecast)};
  }

 private:
  replay::Edit edit_of(std::vector<const Finding*> findings, Scenario scenario) const {
    const Nanos steady_from = diagnosis_.steps ? diagnosis_.steps->steady_from() : Nanos::min();
    return [findings = std::move(findings), scenario, steady_from](const replay::Node& node,
                                                                   replay::Timing& timing) {
      for (const Finding* finding : findings) {
        if (node.work_start >= steady_from || finding->remedy.applies_throughout)
          finding->remedy.edit(node, scenario, timing);
      }
    };
  }

  Saving saving_of(Estimate saved, const replay::Forecast* forecast) const {
    const auto bounded = [&](double time) {
      return std::clamp(to_nanos(time), Nanos(0), elapsed_);
    };
    // A replay that misses the measured time is that much less sure of a change to it.
    const double error =
        std::max(kModelError, std::abs(length_of(diagnosis_.replayed - diagnosis_.measured)) /
                                  std::max(length_of(diagnosis_.measured), 1.0));
    const double likely = length_of(bounded(saved.likely));
    Saving saving{bounded(std::min(saved.poor, likely * (1 - error))), bounded(likely),
                  bounded(std::max(saved.good, likely * (1 + error)))};
    if (forecast == nullptr) return saving;
    saving.pace = forecast->pace;
    if (!diagnosis_.steps) return saving;
    const double whole = std::max(forecast->saving, forecast->saving_in_steps());
    const double part = whole > 0 ? likely / whole : 0;
    const Nanos now = to_nanos(diagnosis_.steps->period.median);
    saving.step = std::min(forecast->median_step(*diagnosis_.steps, part), now);
    const auto count = static_cast<double>(diagnosis_.steps->timed().size());
    saving.lies_in_steps = length_of(now - *saving.step) * count >= likely / 3;
    return saving;
  }

  /// For a rule's own figure, which is taken to come from all steps alike.
  void spread_over_steps(Saving& saving) const {
    if (!diagnosis_.steps || elapsed_ <= Nanos(0)) return;
    saving.step = to_nanos(diagnosis_.steps->period.median *
                           (1 - length_of(saving.likely) / length_of(elapsed_)));
    saving.lies_in_steps = true;
  }

  Diagnosis& diagnosis_;
  const Nanos elapsed_ = diagnosis_.elapsed();
  const replay::Forecaster forecaster_;
};

}  // namespace

void price_findings(const replay::Schedule& schedule, Diagnosis& diagnosis) {
  Pricer pricer(schedule, diagnosis);
  pricer.price_each();
  sort_largest_first(diagnosis.findings, [](const Finding& finding) {
    return std::tuple(finding.id != kWarmUpId, finding.saving.likely, finding.cost);
  });
  pricer.price_together();
}

}  // namespace gpuprof::analysis
