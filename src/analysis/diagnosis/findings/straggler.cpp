#include "analysis/diagnosis/findings/rules.h"
#include "base/system/file.h"
#include "base/text/text.h"

namespace gpuprof::analysis::rules {
namespace {

using ranks::Slowness;
using ranks::Straggler;

std::string describe_slowness(const Straggler& found, Slowness cause, double time) {
  const auto times = [](double more, double less) {
    return less > 0 ? fmt::format(" ({:.2f} times the usual)", more / less) : "";
  };
  const std::string amount = human_duration(time);
  switch (cause) {
    case Slowness::kKernels:
      return fmt::format("{} in slower kernels and copies{}", amount,
                         times(found.work.busy, found.typical_work.busy));
    case Slowness::kClocks:
      return fmt::format("{} in kernels at lower clocks ({:.0f} MHz against {:.0f})", amount,
                         found.sm_clock, found.typical_sm_clock);
    case Slowness::kMoreWork:
      return fmt::format("{} in more work on the GPU{}", amount,
                         times(found.work.busy, found.typical_work.busy));
    case Slowness::kInput: return amount + " waiting for input";
    case Slowness::kCollection: return amount + " in garbage collection";
    case Slowness::kHost: return amount + " with the GPU idle while the host works or waits";
  }
  return {};
}

std::string advice_on_slowness(const Straggler& found) {
  if (found.form == Straggler::Form::kStages && found.moves_work)
    return "Move layers from this stage to the others. The last stage also has the output layer "
           "and the loss.";
  switch (found.causes.empty() ? Slowness::kHost : found.causes.front().first) {
    case Slowness::kKernels:
      return "The same work takes longer there. Look for throttling or another process with "
             "gpuprof monitor, or replace the GPU.";
    case Slowness::kClocks:
      return "Check the cooling and the power limit there, or replace the GPU.";
    case Slowness::kMoreWork:
      return "Give the ranks equal work: balance the batches by their tokens or sizes, and share "
             "out what only some ranks do.";
    case Slowness::kInput:
      return "Check the loader's workers, the storage and the shard of data there.";
    case Slowness::kCollection:
      return "Collect on all ranks in the same step: call gc.disable(), and gc.collect() every so "
             "many steps.";
    case Slowness::kHost:
      return "Look for what only that process does, such as logging or saving, and for busy or "
             "slow CPU cores. analyze on its trace alone says where its GPU idles.";
  }
  return {};
}

/// "rank 5", "host node1 (ranks 8-15)" or "pipeline stage 3 (ranks 6 and 7)".
std::string name_of_straggler(const ranks::Job& job, const Straggler& found) {
  constexpr size_t kMostNamed = 3;
  constexpr size_t kHostWidth = 40;
  const auto group = [&](std::string_view noun, const std::vector<std::string>& names) {
    return fmt::format("{}{} {} ({})", noun, names.size() > 1 ? "s" : "",
                       ranks::list_some(names, kMostNamed), job.name_of(found.ranks));
  };
  if (found.form == Straggler::Form::kStages)
    return group("pipeline stage",
                 mapped(found.stages, [](int stage) { return std::to_string(stage); }));
  if (found.form == Straggler::Form::kHosts)
    return group("host", mapped(found.hosts, [](auto& host) {
                   return clip_to_width(printable(host), kHostWidth);
                 }));
  // A number that the files do not give is of no use alone.
  const ranks::RankSummary& worst = job.ranks[found.worst];
  const std::string place =
      job.counts_gpus && job.ranks.front().file != job.ranks.back().file
          ? fmt::format("device {} in {}", worst.device, file_name(worst.path))
      : worst.is_rank_guessed && !job.counts_gpus ? file_name(worst.path)
                                                  : "";
  if (place.empty()) return job.name_of(found.ranks);
  return fmt::format("{} ({}{})", job.name_of(found.ranks), found.ranks.size() > 1 ? "worst: " : "",
                     place);
}

std::string describe_straggler(const ranks::Job& job, const Straggler& found) {
  const std::string_view unit = job.pace.are_steps ? "step" : "part";
  const std::string name = name_of_straggler(job, found);
  const std::string own = human_duration(found.own_time);
  std::string text = fmt::format("Apart from waiting, {} takes {} on {}",
                                 job.pace.is_whole_run ? "the run"
                                 : job.pace.are_steps  ? "a step"
                                                       : "each part of the run",
                                 own, name);
  if (!found.late_steps.empty()) {
    const bool takes_turns = found.form == Straggler::Form::kChanging && found.ranks.size() > 1;
    text = fmt::format(
        "In {} of the {} compared ({}), the others wait for {}{}. Apart from waiting, such a {} "
        "takes {} there",
        found.late_count, counted(job.pace.step_count(), unit),
        ranks::describe_numbers(job.pace.has_step_numbers ? "step" : "part",
                                ranks::ranges_of(found.late_steps)),
        takes_turns ? "one or another of " : "", name, unit, own);
  }
  text +=
      fmt::format(", against {} on a typical {}.", human_duration(found.typical_time), job.noun());
  const auto causes = mapped(found.causes, [&](auto& cause) {
    return describe_slowness(found, cause.first, cause.second);
  });
  if (!causes.empty())
    text += fmt::format(" The difference is {}.", ranks::list_some(causes, causes.size()));
  if (!found.idle.empty())
    text += fmt::format(" Long gaps on {} seem to be waits on the host.", job.name_of(found.idle));
  if (!found.next.empty())
    text += fmt::format(" Next, and far less slow: {}.", job.name_of(found.next));
  return text;
}

Finding finding_of(const Subject& subject, const ranks::Job& job, const Straggler& found) {
  const Estimate parts{1 - 1 / found.least_slowdown, 1 - 1 / found.slowdown,
                       1 - 1 / found.most_slowdown};
  Finding finding{.cost = to_nanos(parts.likely * length_of(subject.steady_span)),
                  .evidence = describe_straggler(job, found),
                  .advice = advice_on_slowness(found),
                  .metrics = {{"own_ns", std::llround(found.own_time)},
                              {"typical_ns", std::llround(found.typical_time)}},
                  .form = ranks::kStragglerForms.at(index_of(found.form))};
  const std::string name = name_of_straggler(job, found);
  const bool is_changing = found.form == Straggler::Form::kChanging;
  const bool takes_turns = is_changing && found.ranks.size() > 1;
  finding.remedy = {.action = takes_turns ? fmt::format("Keeping the {}s in step", job.noun())
                              : found.moves_work ? "Moving work from " + name + " to the others"
                              : is_changing      ? "Keeping " + name + " from falling behind"
                                                 : "Speeding " + name + " up to the others' pace",
                    .most = parts * length_of(subject.steady_elapsed),
                    .step_factor = found.step_factor};
  finding.summary = fmt::format(
      "The job takes {:.2f} times as long as it would without waiting for {} (straggler).",
      found.slowdown, takes_turns ? fmt::format("{}s that are late by turns", job.noun()) : name);
  return finding;
}

}  // namespace

Findings straggler(const Subject& subject) {
  if (subject.job == nullptr) return {};
  return mapped(subject.job->stragglers,
                [&](const Straggler& found) { return finding_of(subject, *subject.job, found); });
}

}  // namespace gpuprof::analysis::rules
