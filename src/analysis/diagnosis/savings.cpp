#include "analysis/diagnosis/savings.h"

namespace gpuprof::analysis {
namespace {

using replay::length_of;
using replay::to_nanos;

/// A real fix changes more than its edit does, so a range is at least this wide on each side.
constexpr double kModelError = 0.2;
constexpr size_t kMostTogether = 3;
/// Pieces stay in the processor's cache, and are long against the GPU's queue.
constexpr size_t kOpsInPiece = 1 << 13;

size_t ops_in_piece(const Trace& trace, size_t gpus) {
  return std::max(kOpsInPiece * gpus, 8 * (trace.streams.size() + trace.threads.size()));
}

/// The first few that a replay can make at once.
std::vector<size_t> combinable(const std::vector<Finding>& findings,
                               const std::vector<uint32_t>& ranking) {
  std::vector<size_t> top;
  for (const size_t i : ranking) {
    if (top.size() < kMostTogether && findings[i].remedy.edit && !findings[i].remedy.is_guess)
      top.push_back(i);
  }
  std::ranges::sort(top);
  return top;
}

/// Without a replay, nothing says how much of a cost the rest of the run would take up.
void drop_edit(Finding& finding, size_t gpus) {
  if (!std::exchange(finding.remedy.edit, {})) return;
  const double cost = length_of(finding.cost) / static_cast<double>(gpus);
  finding.remedy.most =
      Estimate{finding.remedy.is_guess ? 0 : 0.25, finding.remedy.is_guess ? 0.3 : 0.6, 1} * cost;
}

class Pricer {
 public:
  Pricer(const replay::Schedule& schedule, Diagnosis& diagnosis)
      : diagnosis_(diagnosis),
        forecaster_(schedule, diagnosis.steps,
                    ops_in_piece(schedule.trace(), diagnosis.gpus.size())) {}

  void price_each() {
    std::vector<replay::Forecaster::Request> requests;
    const std::vector<Finding>& findings = diagnosis_.findings;
    for (size_t i = 0; i < findings.size(); ++i) {
      if (!findings[i].remedy.edit) continue;
      for (const Scenario scenario : kScenarios) requests.push_back(request_for({i}, scenario));
    }
    // The costliest mostly save most, and trying them now spares building the graphs again.
    tried_ = combinable(findings,
                        ids_by(findings.size(), [&](uint32_t i) { return -findings[i].cost; }));
    if (tried_.size() > 1) requests.push_back(request_for(tried_, Scenario::kLikely));
    const replay::Forecasts forecasts =
        diagnosis_.obstacle_to_replay ? replay::Forecasts{} : forecaster_.run(requests);
    if (tried_.size() > 1) together_ = forecasts.edited.back();
    diagnosis_.measured = forecasts.measured;
    diagnosis_.replayed = forecasts.replayed;
    const Nanos steady = diagnosis_.steady_elapsed();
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
      uncredited_.push_back(likely == nullptr ? 0 : likely->saving - saved.likely);
      if (finding.id == kWarmUpId) finding.saving.low = finding.saving.high = finding.saving.likely;
      // A fix helps the warm-up too, but a trace says little of how much.
      if (!remedy.applies_throughout)
        finding.saving.high =
            std::max(std::min(finding.saving.high, steady + steady / 20), finding.saving.likely);
      if (!remedy.edit && finding.id != kWarmUpId)
        spread_over_steps(finding.saving, remedy.step_factor,
                          remedy.applies_throughout ? elapsed_ : diagnosis_.steady_elapsed());
    }
  }

  void price_together(const std::vector<uint32_t>& ranking) {
    const std::vector<Finding>& findings = diagnosis_.findings;
    const std::vector<size_t> top = combinable(findings, ranking);
    if (top.size() < 2 || !holds(top, ranking.front())) return;
    if (top != tried_)
      together_ = forecaster_.run({request_for(top, Scenario::kLikely)}).edited.front();
    const auto sum = [&](Nanos Saving::*member) {
      return length_of(total_time(top, [&](size_t i) { return findings[i].saving.*member; }));
    };
    // What a rule would not credit to its fix alone counts only as far as another fix accounts for
    // it.
    double likely = together_.saving;
    for (const size_t i : top) likely -= uncredited_[i];
    likely = std::max({likely, std::min(together_.saving, sum(&Saving::likely)),
                       length_of(findings[ranking.front()].saving.likely)});
    // As uncertain as its parts are.
    const Estimate saved = Estimate{sum(&Saving::low), sum(&Saving::likely), sum(&Saving::high)} *
                           (likely / std::max(sum(&Saving::likely), 1.0));
    auto places = mapped(top, [&](size_t i) { return position_in(ranking, i); });
    std::ranges::sort(places);
    diagnosis_.together = {std::move(places), saving_of(saved, &together_)};
  }

 private:
  replay::Forecaster::Request request_for(const std::vector<size_t>& findings,
                                          Scenario scenario) const {
    const Nanos steady_from = diagnosis_.steady_from;
    const auto remedies =
        mapped(findings, [this](size_t i) { return &diagnosis_.findings[i].remedy; });
    const auto edit = [remedies, scenario, steady_from](const replay::Node& node,
                                                        replay::Timing& timing) {
      for (const Remedy* remedy : remedies) {
        if (node.work_start >= steady_from || remedy->applies_throughout)
          remedy->edit(node, scenario, timing);
      }
    };
    return {
        edit, scenario == Scenario::kLikely,
        std::ranges::any_of(remedies, &Remedy::applies_throughout) ? Nanos::min() : steady_from};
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
    saving.pace = forecast->pace(false);
    if (!diagnosis_.steps) return saving;
    const double whole = std::max(forecast->saving, forecast->saving_in_steps());
    const double part = whole > 0 ? likely / whole : 0;
    const Nanos now = to_nanos(diagnosis_.steps->period.median);
    saving.step = std::min(forecast->median_step(*diagnosis_.steps, part), now);
    const auto count = static_cast<double>(diagnosis_.steps->timed().size());
    saving.lies_in_steps = length_of(now - *saving.step) * count >= likely / 3;
    saving.pace = forecast->pace(saving.lies_in_steps);
    return saving;
  }

  /// For a rule's own figure. Without a factor, it is taken to come from all steps alike.
  void spread_over_steps(Saving& saving, std::optional<double> factor, Nanos out_of) const {
    if (!diagnosis_.steps || saving.likely >= out_of) return;
    const double part = length_of(saving.likely) / length_of(out_of);
    saving.step = to_nanos(diagnosis_.steps->period.median * factor.value_or(1 - part));
    saving.lies_in_steps = !factor || 1 - *factor >= part / 2;
  }

  Diagnosis& diagnosis_;
  const Nanos elapsed_ = diagnosis_.elapsed();
  const replay::Forecaster forecaster_;
  /// For each finding, what its replay saves beyond the rule's own figure.
  std::vector<double> uncredited_;
  /// The findings that `together_` is of.
  std::vector<size_t> tried_;
  replay::Forecast together_;
};

}  // namespace

void price_findings(const replay::Schedule& schedule, Diagnosis& diagnosis) {
  if (diagnosis.obstacle_to_replay) {
    for (Finding& finding : diagnosis.findings) drop_edit(finding, diagnosis.gpus.size());
  }
  Pricer pricer(schedule, diagnosis);
  pricer.price_each();
  std::vector<Finding>& findings = diagnosis.findings;
  const std::vector<uint32_t> ranking = ids_by(findings.size(), [&](uint32_t i) {
    return std::tuple(findings[i].id == kWarmUpId, -findings[i].saving.likely, -findings[i].cost);
  });
  pricer.price_together(ranking);
  findings = mapped(ranking, [&](uint32_t i) { return std::move(findings[i]); });
}

}  // namespace gpuprof::analysis
