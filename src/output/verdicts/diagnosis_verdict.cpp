// The sentences that open a diagnosis.

#include "base/text/text.h"
#include "model/graphics.h"
#include "output/verdicts/diagnosis_report.h"
#include "output/verdicts/frame_report.h"
#include "output/verdicts/job_report.h"

namespace gpuprof::output {
namespace {

using analysis::Finding;

/// A fix that saves less than this share of the steady state is not worth leading with.
constexpr double kLeastSavingPercent = 1;

bool is_worthwhile(const analysis::Diagnosis& diagnosis, const Finding& finding) {
  return analysis::percent(finding.saving.likely.count(), diagnosis.steady_elapsed().count()) >=
         kLeastSavingPercent;
}

/// The first finding, unless it is the warm-up or saves next to nothing.
const Finding* leading_finding(const analysis::Diagnosis& diagnosis) {
  if (diagnosis.findings.empty()) return nullptr;
  const Finding& first = diagnosis.findings.front();
  return first.shortens_steady_state() && is_worthwhile(diagnosis, first) ? &first : nullptr;
}

/// Where there are steps, a fix that is not told in steps may lie before them.
Nanos run_time(const analysis::Diagnosis& diagnosis) {
  const bool has_fix_throughout =
      !diagnosis.findings.empty() && diagnosis.findings.front().remedy.applies_throughout;
  return diagnosis.steps || has_fix_throughout ? diagnosis.elapsed() : diagnosis.steady_elapsed();
}

std::string duration_now(const analysis::Diagnosis& diagnosis, bool of_step) {
  if (of_step && diagnosis.steps)
    return fmt::format("A step takes {}.", human_duration(diagnosis.steps->period.median));
  const bool skips_start_up = run_time(diagnosis) < diagnosis.elapsed();
  return fmt::format("The GPU's work takes {} {}.", human_duration(run_time(diagnosis)),
                     skips_start_up ? "after its start-up" : "from first to last");
}

Nanos time_after(const analysis::Diagnosis& diagnosis, const analysis::Saving& saving,
                 bool of_step) {
  return of_step && saving.step ? *saving.step
                                : std::max(run_time(diagnosis) - saving.likely, Nanos(0));
}

std::string without_a_fix(const DiagnosisReport& report) {
  constexpr double kNearLimitsPercent = 80;
  const analysis::Diagnosis& diagnosis = report.diagnosis;
  if (diagnosis.main_idle_cause)
    return fmt::format("The GPU is idle for most of it, and the largest cause is \"{}\".",
                       analysis::kIdleCauses.at(index_of(*diagnosis.main_idle_cause)).label);
  if (!diagnosis.findings.empty() && diagnosis.findings.front().shortens_steady_state())
    return "No one fix below would shorten it by much.";
  const Nanos computing = total_time(
      diagnosis.gpus, [](const auto& gpu) { return analysis::total_length(gpu.use.compute); });
  if (diagnosis.busy() - computing > diagnosis.span() / 2)
    return "Most of the run is copies that no kernel could hide, so only copying less would "
           "shorten it.";
  if (!diagnosis.findings.empty() && diagnosis.findings.front().id == analysis::kTailLatencyId)
    return "The timeline shows no fault in the typical instance.";
  if (!diagnosis.findings.empty())
    return fmt::format("The only fault in the timeline is a warm-up of {}.",
                       human_duration(diagnosis.findings.front().saving.likely));
  if (report.hot_kernels.empty()) return "It has no kernels, and the timeline shows no fault.";
  if (report.hot_kernels.front().graph)
    return "The time lies in its CUDA graphs; record with --cuda-graph-trace=node to see their "
           "kernels.";
  if (computing < diagnosis.span() - diagnosis.span() / 5)
    return "No one cause is large or frequent enough for a finding.";
  return diagnosis.percent_near_limits >= kNearLimitsPercent
             ? "Nothing holds it back: the GPU is busy with kernels that are near its limits."
             : "The timeline shows no fault; gpuprof counters says how near the hot kernels are to "
               "the GPU's limits.";
}

/// Other threads work outside the time that is accounted for, so that is not the length of it all.
bool outlasts_busiest_thread(const Trace& trace, const analysis::HostAccount& host) {
  return std::any_of(trace.ranges.begin(), trace.ranges.end(), [&](const Range& range) {
    return range.thread != host.thread &&
           analysis::overlap(host.time, range.time) < range.time.duration();
  });
}

std::string duration_on_host(const Trace& trace, const analysis::Diagnosis& diagnosis) {
  if (!diagnosis.steps)
    return fmt::format(
        "{} {}.",
        outlasts_busiest_thread(trace, *diagnosis.host) ? "covers its busiest thread for" : "lasts",
        human_duration(diagnosis.elapsed()));
  const std::string period = human_duration(diagnosis.steps->period.median);
  // A server's requests may be far apart.
  return analysis::total_length(diagnosis.host->in_steps) > diagnosis.steady_elapsed() / 2 &&
                 diagnosis.steps->is_named
             ? fmt::format("a step takes {}.", period)
             : fmt::format("repeats its work every {}.", period);
}

std::string verdict_on_host(const DiagnosisReport& report) {
  constexpr size_t kMostNamed = 5;
  const analysis::Diagnosis& diagnosis = report.diagnosis;
  const analysis::HostAccount& host = *diagnosis.host;
  const Nanos whole = diagnosis.steady_elapsed();
  std::vector<std::pair<Nanos, std::string>> parts;
  Nanos other_waits = analysis::total_length(host[analysis::HostPart::kWaiting]);
  for (const Finding& finding : diagnosis.findings) {
    if (finding.shortens_steady_state()) parts.emplace_back(finding.cost, finding.summary);
    if (finding.id == "host-wait") other_waits -= finding.cost;
  }
  // These are no faults, but a verdict without them would mislead.
  if (const Nanos importing = analysis::total_length(host[analysis::HostPart::kImport]);
      importing > whole / 5)
    parts.emplace_back(importing, "importing");
  if (other_waits > whole / 5)
    parts.emplace_back(other_waits, parts.empty() ? "waiting" : "other waits");
  sort_largest_first(parts, [](const auto& part) { return part.first; });
  std::string text = fmt::format("The {} has no {} work, and {}",
                                 report.analysis.trace().is_selection() ? "selection" : "trace",
                                 has_graphics(report.analysis.trace()) ? "CUDA" : "GPU",
                                 duration_on_host(report.analysis.trace(), diagnosis));
  parts.resize(std::min(parts.size(), kMostNamed));
  for (size_t i = 0; i < parts.size(); ++i) {
    text += i > 0             ? (i + 1 < parts.size() ? ", " : " and ")
            : diagnosis.steps ? " Of that, "
                              : " Of its busiest thread's time, ";
    text += fmt::format("{:.0f}% {}to {}", analysis::percent(parts[i].first.count(), whole.count()),
                        i == 0 ? "goes " : "", parts[i].second);
  }
  return parts.empty() ? text : text + '.';
}

std::string verdict_on_codecs(const analysis::Diagnosis& diagnosis) {
  std::string text =
      fmt::format("The video work takes {}.", human_duration(diagnosis.steady_elapsed()));
  if (diagnosis.findings.empty()) return text + " Little of that is spent waiting for a codec.";
  const Finding& first = diagnosis.findings.front();
  text += fmt::format(" The pipeline spends {:.0f}% of that {}.",
                      analysis::percent(first.cost.count(), diagnosis.steady_elapsed().count()),
                      first.summary);
  if (first.remedy.is_guess) return text;
  return text + fmt::format(" {} could bring it to about {} ({}).", first.remedy.action,
                            human_duration(time_after(diagnosis, first.saving, false)), first.id);
}

std::string describe_by_step(const DiagnosisReport& report, const Finding& finding) {
  const auto by_step = [&](Nanos time) {
    return human_duration(
        report.diagnosis.steps->period.mean / 100 *
        analysis::percent(time.count(), report.diagnosis.steady_elapsed().count()));
  };
  const analysis::Saving& saving = finding.saving;
  const char* step = report.diagnosis.frames ? "frame" : "step";
  if (finding.remedy.is_guess)
    return fmt::format("could save anything up to {} a {}", by_step(saving.high), step);
  return fmt::format("saves about {} a {} ({:.0f}%; {} to {})", by_step(saving.likely), step,
                     report.saving_percent(finding), by_step(saving.low), by_step(saving.high));
}

/// ", mostly from .item() at train.py:88", or else the region.
std::string place_of(const Finding& finding, const analysis::RegionTree& tree) {
  const analysis::Origin& origin = finding.origin;
  const auto is_most = [](const auto& items) {
    return !items.empty() && items.front().share > 0.5;
  };
  // A kernel's fault lies in its module more than in the line that launched it.
  if (!finding.kernels.empty() && is_most(origin.modules))
    return ", mostly in " + origin.modules.front().name;
  // Launches are spread over a whole model, which one line calls.
  if (finding.kernels.empty() && finding.id != "launch-bound" && is_most(origin.lines))
    return ", mostly from " +
           (is_most(origin.awaited) ? origin.awaited : origin.lines).front().text();
  return finding.region == analysis::kRootRegion
             ? ""
             : fmt::format(", mostly in \"{}\"", tree.name(finding.region));
}

std::string outlook_on_fixes(const DiagnosisReport& report) {
  const analysis::Diagnosis& diagnosis = report.diagnosis;
  if (diagnosis.obstacle_to_replay)
    return fmt::format("Any saving here is rough, and was not replayed: {}.",
                       *diagnosis.obstacle_to_replay);
  const Finding* first = leading_finding(diagnosis);
  if (first == nullptr) return {};
  if (first->remedy.is_guess) {
    const Finding* next = diagnosis.findings.size() > 1 ? &diagnosis.findings[1] : nullptr;
    if (next == nullptr || !next->shortens_steady_state() || !is_worthwhile(diagnosis, *next))
      return {};
    return fmt::format(
        "The largest fault that the trace does show is {}, with about {:.0f}% of the time.",
        next->id, report.saving_percent(*next));
  }
  std::vector<std::string> sentences;
  if (first->saving.low < first->saving.likely / 3)
    sentences.emplace_back("That is uncertain, and it may save far less.");
  if (const auto& pace = first->saving.pace; pace && pace->percent() > 0)
    sentences.push_back(fmt::format("After that the limit is {}, with {:.0f}% of the time.",
                                    pace->limit().label, pace->percent()));
  const auto& together = diagnosis.together;
  const bool of_step = first->saving.lies_in_steps;
  const Nanos after_first = time_after(diagnosis, first->saving, of_step);
  // Only if the other fixes add something.
  if (together &&
      time_after(diagnosis, together->saving, of_step) < after_first - after_first / 50) {
    auto numbers = mapped(together->findings, [](size_t i) { return std::to_string(i + 1); });
    const std::string last = numbers.back();
    numbers.pop_back();
    sentences.push_back(
        fmt::format("Fixes {} and {} together could bring {} to about {}.", join(numbers, ", "),
                    last, of_step ? "a step" : "it",
                    human_duration(time_after(diagnosis, together->saving, of_step))));
  }
  if (first->id == "launch-bound" &&
      report.analysis.trace().recordings.front().format == "PyTorch profiler")
    sentences.emplace_back("PyTorch's profiler slows the host, so the gain without it is smaller.");
  const auto error_of = [](const auto& run) {
    return analysis::percent((run.replayed - run.measured).count(), run.measured.count());
  };
  const double error =
      first->id == analysis::kStragglerId ? error_of(*diagnosis.job) : error_of(diagnosis);
  if (std::abs(error) > kLargestReplayErrorPercent)
    sentences.push_back(fmt::format(
        "These figures are rough: a replay of the run as it is comes out {:.0f}% too {}.",
        std::abs(error), error < 0 ? "short" : "long"));
  return join(sentences, " ");
}

}  // namespace

std::string DiagnosisReport::verdict() const {
  if (diagnosis.frames) return frame_verdict(diagnosis);
  if (!diagnosis.media_time.empty()) return verdict_on_codecs(diagnosis);
  if (diagnosis.gpus.empty() && !diagnosis.host && has_graphics(analysis.trace())) {
    if (const auto loop = analysis::find_host_steps(analysis);
        loop && !diagnosis.advice_on_frames.empty())
      return fmt::format("The main loop is \"{}\". For a verdict on it, name it with --step.",
                         printable(loop->steps.region));
    if (analysis.trace().is_selection())
      return "The selection holds no whole frame. gpuprof regions has its GPU time.";
    if (draws(analysis.trace()))
      return "The program draws, but gpuprof found no whole frame. gpuprof regions has its GPU "
             "time. For more, put a range or a queue label around each frame, and name it with "
             "--step.";
  }
  if (diagnosis.host && find_by(health, &Diagnostic::severity, Severity::kLoss) == nullptr)
    return verdict_on_host(*this);
  const Recording& recording = analysis.trace().recordings.front();
  if (diagnosis.gpus.empty() && (is_one_of(recording.format, {"nvidia-smi", "tegrastats"}) ||
                                 recording.command.starts_with("gpuprof monitor")))
    return "The log has samples, and no GPU work to account for. gpuprof stats shows them.";
  if (diagnosis.gpus.empty() && analysis.trace().is_selection())
    return "The selection has no GPU work, so there is nothing to account for.";
  if (diagnosis.gpus.empty())
    return find_by(health, &Diagnostic::severity, Severity::kLoss) != nullptr
               ? "The trace is incomplete, and what is left of it has no GPU work."
               : "The trace has no GPU work, so there is nothing to account for. To explain the "
                 "host's time, record with --pytorch, --python-sampling or --sample process-tree.";
  const Finding* first = leading_finding(diagnosis);
  if (first == nullptr)
    return fmt::format("{} {}", duration_now(diagnosis, true), without_a_fix(*this));
  const bool of_step = first->saving.lies_in_steps;
  if (first->remedy.is_guess && first->kernels.empty() && !first->summary.empty())
    return fmt::format("{} The pipeline spends {:.0f}% of its time {} ({}).",
                       duration_now(diagnosis, of_step),
                       analysis::percent(first->cost.count(), diagnosis.steady_elapsed().count()),
                       first->summary, first->id);
  if (first->remedy.is_guess)
    return fmt::format(
        "{} Most of it is in {}, and only gpuprof counters can tell why ({}).",
        duration_now(diagnosis, of_step),
        first->kernels.size() == 1 ? "one kernel" : counted(first->kernels.size(), "kernel"),
        first->id);
  return fmt::format("{} {} could bring it to about {} ({}{}).", duration_now(diagnosis, of_step),
                     first->remedy.action,
                     human_duration(time_after(diagnosis, first->saving, of_step)), first->id,
                     place_of(*first, analysis.regions()));
}

std::string DiagnosisReport::outlook() const {
  const Finding* tail = find_by(diagnosis.findings, &Finding::id, analysis::kTailLatencyId);
  const Finding* straggler = find_by(diagnosis.findings, &Finding::id, analysis::kStragglerId);
  const Finding* first = leading_finding(diagnosis);
  const bool is_about_communication =
      job() != nullptr && first != nullptr && first->id == "exposed-communication";
  std::vector<std::string> parts = {
      diagnosis.frames ? frame_outlook(analysis.trace(), *diagnosis.frames) : "",
      diagnosis.gpus.empty() || diagnosis.frames ? "" : outlook_on_fixes(*this),
      straggler != nullptr && straggler != first ? straggler->summary : "",
      is_about_communication ? doubt_of_communication(*job()) : "",
      tail != nullptr ? tail->summary : "",
      diagnosis.advice_on_frames};
  std::erase(parts, "");
  return join(parts, " ");
}

std::string DiagnosisReport::describe(const Finding& finding) const {
  const analysis::Saving& saving = finding.saving;
  if (finding.id == analysis::kWarmUpId)
    return fmt::format("{} ({:.0f}%)", human_duration(saving.likely), saving_percent(finding));
  if (finding.id == analysis::kTailLatencyId || finding.id == analysis::kStutterId)
    return fmt::format("up to {} against a median of {}",
                       human_duration(Nanos(finding.metric("max_ns").value_or(0))),
                       human_duration(Nanos(finding.metric("median_ns").value_or(0))));
  if (diagnosis.gpus.empty() && diagnosis.steps) return describe_by_step(*this, finding);
  if (finding.remedy.is_guess)
    return fmt::format("could save anything up to {}", human_duration(saving.high));
  if (!is_worthwhile(diagnosis, finding)) return "saves little by itself";
  return fmt::format("saves about {} ({:.0f}%; {} to {})", human_duration(saving.likely),
                     saving_percent(finding), human_duration(saving.low),
                     human_duration(saving.high));
}

}  // namespace gpuprof::output
