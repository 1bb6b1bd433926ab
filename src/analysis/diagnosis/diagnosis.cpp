#include "analysis/diagnosis/diagnosis.h"

#include <malloc.h>

#include "analysis/diagnosis/busy.h"
#include "analysis/diagnosis/findings/rules.h"
#include "analysis/diagnosis/host/host_findings.h"
#include "analysis/diagnosis/host/tail_latency.h"
#include "analysis/diagnosis/savings.h"
#include "analysis/diagnosis/start_up.h"
#include "analysis/graphics/codec_waits.h"
#include "analysis/graphics/main_loop.h"
#include "analysis/replay/obstacles.h"
#include "model/graphics.h"

namespace gpuprof::analysis {
namespace {

struct NamedRule {
  std::string_view id;
  rules::Rule* run;
};

constexpr auto kRules = std::to_array<NamedRule>({
    {"launch-bound", rules::launch_bound},
    {"cpu-bound", rules::cpu_bound},
    {"copy-serialized", rules::copy_serialized},
    {"pageable-copy", rules::pageable_copy},
    {"sync-stall", rules::sync_stall},
    {"allocation-stall", rules::allocation_stall},
    {"p2p-staged", rules::p2p_staged},
    {"uvm-migration", rules::uvm_migration},
    {kStragglerId, rules::straggler},
    {"exposed-communication", rules::exposed_communication},
    {"precision", rules::precision},
    {"precision", rules::misaligned_shapes},
    {"unfused-kernels", rules::unfused_kernels},
    {"small-grid", rules::small_grid},
    {"low-occupancy", rules::low_occupancy},
    {"serial-kernels", rules::serial_kernels},
    {"default-stream", rules::default_stream},
    {kWarmUpId, rules::warm_up},
    {"clock-throttle", rules::clock_throttle},
    {"unstable-clocks", rules::unstable_clocks},
    {"shared-gpu", rules::shared_gpu},
});

/// Its rule runs last, since it speaks only of what the others leave unexplained.
constexpr std::string_view kSlowKernelId = "slow-kernel";

using Task = std::function<void()>;

/// Side by side, their working memory adds up, so on a large trace they take turns.
void run_all(const Trace& trace, const std::vector<Task>& tasks) {
  constexpr size_t kMostOpsSideBySide = 1'000'000;
  if (trace.ops.size() <= kMostOpsSideBySide)
    return parallel_for(tasks.size(), [&](size_t i) { tasks[i](); });
  for (const Task& task : tasks) {
    task();
    // It freed many small blocks, which the large lists that follow could not use.
    malloc_trim(0);
  }
}

std::vector<Finding> apply_rules(const rules::Subject& subject) {
  std::array<rules::Findings, kRules.size()> found;
  parallel_for(kRules.size(), [&](size_t i) { found.at(i) = kRules.at(i).run(subject); });
  std::vector<Finding> findings;
  for (size_t i = 0; i < kRules.size(); ++i) {
    for (Finding& finding : found.at(i))
      findings.emplace_back(std::move(finding)).id = kRules.at(i).id;
  }
  return findings;
}

void find_faults(rules::Subject& subject, Diagnosis& diagnosis) {
  diagnosis.findings = apply_rules(subject);
  diagnosis.main_idle_cause = subject.main_idle_cause();
  const auto is_warm_up = [](const Finding& finding) { return finding.id == kWarmUpId; };
  if (diagnosis.main_idle_cause && std::ranges::all_of(diagnosis.findings, is_warm_up)) {
    subject.needs_a_cause = true;
    diagnosis.findings = apply_rules(subject);
  }
  for (Finding& finding : rules::slow_kernel(subject, diagnosis.findings))
    diagnosis.findings.emplace_back(std::move(finding)).id = kSlowKernelId;
  for (Finding& finding : rules::slow_operators(subject))
    diagnosis.findings.emplace_back(std::move(finding)).id = kSlowKernelId;
  diagnosis.percent_near_limits = rules::percent_near_limits(subject);
}

void diagnose_host(const Analysis& analysis, Diagnosis& diagnosis) {
  std::optional<HostSteps> steps = find_host_steps(analysis);
  diagnosis.host = account_for_host(analysis, steps);
  if (!diagnosis.host) return;
  if (steps) {
    diagnosis.steps = std::move(steps->steps);
    diagnosis.steady_from = diagnosis.steps->steady_from();
  }
  diagnosis.findings = find_host_faults(analysis, *diagnosis.host, diagnosis.steps,
                                        find_long_tails(analysis, -kTimeLimit));
}

/// The time that it takes to record them says nothing of the host's.
bool has_only_labels(const Trace& trace) {
  return has_graphics(trace) && !trace.ranges.empty() && !has_own_ranges(trace);
}

void diagnose_without_cuda(const Analysis& analysis, Pricing pricing, Diagnosis& diagnosis) {
  if (diagnosis.frames) {
    diagnosis.steps = find_host_steps(analysis)->steps;
    diagnosis.steady_from = diagnosis.frames->steady().front().time.start;
    diagnosis.media_time = union_of(
        mapped(diagnosis.frames->series.frames, [](const auto& frame) { return frame.time; }));
    return;
  }
  if (pricing == Pricing::kWithSavings && !has_only_labels(analysis.trace()))
    diagnose_host(analysis, diagnosis);
  if (const Interval span = codec_span(analysis.trace()); !diagnosis.host && !span.is_nothing())
    diagnosis.media_time = {span};
}

/// These come priced, so they only have to be put in their places.
void add_media_findings(const Analysis& analysis, Diagnosis& diagnosis) {
  std::vector<Finding> media = find_codec_waits(analysis, diagnosis);
  if (diagnosis.frames) append(media, find_frame_faults(analysis, *diagnosis.frames));
  sort_largest_first(media, [](const Finding& finding) { return finding.cost; });
  std::vector<Finding>& findings = diagnosis.findings;
  for (Finding& finding : media) {
    const auto place = std::ranges::find_if(findings, [&](const Finding& other) {
      return other.id == kWarmUpId || other.saving.likely < finding.saving.likely;
    });
    for (size_t& other : diagnosis.together ? diagnosis.together->findings : std::span<size_t>())
      other += findings.begin() + static_cast<ptrdiff_t>(other) >= place ? 1 : 0;
    findings.insert(place, std::move(finding));
  }
}

}  // namespace

Diagnosis diagnose(const Analysis& analysis, Pricing pricing,
                   const std::function<void(const Diagnosis&)>& meanwhile,
                   std::shared_ptr<const ranks::Job> job) {
  const Trace& trace = analysis.trace();
  Diagnosis diagnosis;
  diagnosis.job = std::move(job);
  parallel_for(4, [&](size_t i) {
    if (i == 0) analysis.range_index();
    if (i == 1) analysis.launches();
    if (i == 2) analysis.kernels();
    if (i == 3) analysis.python(), analysis.has_operator_shapes();
  });
  run_all(trace, {[&] { diagnosis.steps = find_steps(analysis); },
                  [&] { diagnosis.gpus = account_for_gpus(analysis); }});
  diagnosis.frames = account_for_frames(analysis);
  if (!diagnosis.frames) diagnosis.advice_on_frames = advice_on_frames_set_aside(analysis);
  if (diagnosis.gpus.empty()) {
    diagnose_without_cuda(analysis, pricing, diagnosis);
    add_media_findings(analysis, diagnosis);
    return diagnosis;
  }
  diagnosis.steady_from = diagnosis.steps
                              ? diagnosis.steps->steady_from()
                              : find_end_of_start_up(trace, diagnosis.gpus).value_or(-kTimeLimit);
  diagnosis.obstacle_to_replay = replay::obstacle_to_replay(trace);
  const auto communicates = [](const GpuAccount& gpu) { return !gpu.use.communication.empty(); };
  if (!diagnosis.job && std::ranges::count_if(diagnosis.gpus, communicates) > 1)
    diagnosis.job =
        std::make_shared<ranks::Job>(ranks::analyze_job(ranks::summarize_ranks(analysis)));

  rules::Subject subject(analysis, diagnosis);
  std::vector<Finding> tails;
  if (pricing == Pricing::kCostsOnly) {
    find_faults(subject, diagnosis);
  } else {
    const Task describe = [&] {
      if (meanwhile) meanwhile(diagnosis);
      tails = find_long_tails(analysis, diagnosis.steady_from);
      for (GpuAccount& gpu : diagnosis.gpus)
        gpu.busy_by_class = busy_by_class(trace, analysis.kernels(), gpu);
    };
    const Task price = [&] {
      run_all(trace, {[&] { find_faults(subject, diagnosis); }, [&] { subject.schedule(); }});
      price_findings(subject.schedule(), diagnosis);
    };
    run_all(trace, {describe, price});
    parallel_for(diagnosis.findings.size(), [&](size_t i) {
      Finding& finding = diagnosis.findings[i];
      finding.origin = find_origin(analysis, std::exchange(finding.culprits, {}));
    });
  }
  // Stutters say the same of frames, and say more.
  if (diagnosis.frames) tails.clear();
  add_media_findings(analysis, diagnosis);
  diagnosis.findings.insert(std::ranges::find(diagnosis.findings, kWarmUpId, &Finding::id),
                            tails.begin(), tails.end());
  // They refer to the subject.
  for (Finding& finding : diagnosis.findings) finding.remedy.edit = {};
  return diagnosis;
}

std::vector<std::string> cuda_finding_ids() {
  auto ids = mapped(kRules, [](const NamedRule& rule) { return std::string(rule.id); });
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  ids.emplace_back(kSlowKernelId);
  return ids;
}

std::vector<std::string> finding_ids() {
  std::vector<std::string> ids = cuda_finding_ids();
  for (const auto& more : {frame_finding_ids(), codec_finding_ids()})
    ids.insert(ids.end(), more.begin(), more.end());
  return ids;
}

}  // namespace gpuprof::analysis
