#include "analysis/diagnosis/diagnosis.h"

#include "analysis/diagnosis/busy.h"
#include "analysis/diagnosis/findings/rules.h"
#include "analysis/diagnosis/savings.h"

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
    {"exposed-communication", rules::exposed_communication},
    {"precision", rules::precision},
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

void side_by_side(const Task& first, const Task& second) {
  parallel_for(2, [&](size_t half) { (half == 0 ? first : second)(); });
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

}  // namespace

Diagnosis diagnose(const Analysis& analysis, Pricing pricing) {
  Diagnosis diagnosis;
  const Task find_idle_time = [&] { diagnosis.gpus = account_for_gpus(analysis); };
  const Task find_work = [&] {
    diagnosis.steps = find_steps(analysis);
    analysis.kernels();
  };
  // Side by side, their working memory adds up.
  constexpr size_t kMostOpsSideBySide = 1'000'000;
  if (analysis.trace().ops.size() <= kMostOpsSideBySide) {
    side_by_side(find_idle_time, find_work);
  } else {
    side_by_side([&] { analysis.launches(); }, [&] { analysis.range_index(); });
    find_work();
    find_idle_time();
  }
  if (diagnosis.gpus.empty()) return diagnosis;

  rules::Subject subject(analysis, diagnosis);
  const Task prepare_pricing = [&] {
    if (pricing == Pricing::kCostsOnly) return;
    subject.schedule();
    for (GpuAccount& gpu : diagnosis.gpus)
      gpu.busy_by_class = busy_by_class(analysis.trace(), analysis.kernels(), gpu);
  };
  side_by_side([&] { diagnosis.findings = apply_rules(subject); }, prepare_pricing);
  diagnosis.main_idle_cause = subject.main_idle_cause();
  const auto is_warm_up = [](const Finding& finding) { return finding.id == kWarmUpId; };
  if (diagnosis.main_idle_cause && std::ranges::all_of(diagnosis.findings, is_warm_up)) {
    subject.needs_a_cause = true;
    diagnosis.findings = apply_rules(subject);
  }
  for (Finding& finding : rules::slow_kernel(subject, diagnosis.findings))
    diagnosis.findings.emplace_back(std::move(finding)).id = kSlowKernelId;

  if (pricing == Pricing::kWithSavings) {
    diagnosis.percent_near_limits = rules::percent_near_limits(subject);
    price_findings(subject.schedule(), diagnosis);
  }
  // They refer to the subject.
  for (Finding& finding : diagnosis.findings) finding.remedy.edit = {};
  return diagnosis;
}

std::vector<std::string> finding_ids() {
  auto ids = mapped(kRules, [](const NamedRule& rule) { return std::string(rule.id); });
  ids.emplace_back(kSlowKernelId);
  return ids;
}

}  // namespace gpuprof::analysis
