#include "analysis/diagnosis/diagnosis.h"

#include "analysis/diagnosis/findings/rules.h"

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
    {"warm-up", rules::warm_up},
    {"clock-throttle", rules::clock_throttle},
    {"unstable-clocks", rules::unstable_clocks},
    {"shared-gpu", rules::shared_gpu},
});

}  // namespace

Diagnosis diagnose(const Analysis& analysis) {
  Diagnosis diagnosis;
  const auto do_half = [&](size_t half) {
    if (half == 0) diagnosis.gpus = account_for_gpus(analysis);
    if (half == 1) diagnosis.steps = find_steps(analysis);
  };
  // Side by side, their working memory adds up.
  constexpr size_t kMostOpsSideBySide = 1'000'000;
  if (analysis.trace().ops.size() <= kMostOpsSideBySide) {
    parallel_for(2, do_half);
  } else {
    parallel_for(2, [&](size_t half) {
      half == 0 ? (void)analysis.launches() : (void)analysis.range_index();
    });
    for (const size_t half : {1, 0}) do_half(half);
  }
  if (diagnosis.gpus.empty()) return diagnosis;

  const rules::Subject subject(analysis, diagnosis);
  std::array<rules::Findings, kRules.size()> found;
  parallel_for(kRules.size(), [&](size_t i) { found.at(i) = kRules.at(i).run(subject); });
  for (size_t i = 0; i < kRules.size(); ++i) {
    for (Finding& finding : found.at(i))
      diagnosis.findings.emplace_back(std::move(finding)).id = kRules.at(i).id;
  }
  sort_largest_first(diagnosis.findings, [](const Finding& finding) { return finding.cost; });
  return diagnosis;
}

std::vector<std::string> finding_ids() {
  return mapped(kRules, [](const NamedRule& rule) { return std::string(rule.id); });
}

}  // namespace gpuprof::analysis
