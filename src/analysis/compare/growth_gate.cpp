#include "analysis/compare/growth_gate.h"

#include "analysis/compare/budget.h"

namespace gpuprof::analysis {
namespace {

constexpr double kLeastGatedShare = 0.01;

double outermost_wall_time(const Digest& digest) {
  double time = 0;
  for (const Tally& tally : digest.tallies) {
    if (tally.subject == Subject::kRegionWall && !tally.parent) time += tally.whole.time;
  }
  return time;
}

}  // namespace

GrowthVerdict judge_growth(const Digest& baseline, const Digest& digest, double max_percent) {
  Comparison comparison = compare(baseline, digest, Basis::kWholeRun);
  GrowthVerdict verdict{{}, {}, std::move(comparison.warnings)};
  // A damaged baseline can hide any growth.
  for (const Digest* each : {&digest, &baseline}) {
    if (!each->losses.empty() && (each == &digest || baseline.path != digest.path))
      verdict.faults.push_back(each->path + " lost events or is damaged");
  }
  const bool is_on_gpu = baseline.has_gpu_work();
  if (is_on_gpu && !digest.has_gpu_work()) {
    verdict.faults.push_back(digest.path + " has no GPU work, and the baseline has");
  } else if (digest.is_empty() && !baseline.is_empty()) {
    verdict.faults.push_back(digest.path + " has no ranges, and the baseline has");
  }

  const double least =
      kLeastGatedShare * (is_on_gpu ? baseline.gpu_time() : outermost_wall_time(baseline));
  const auto is_gated = [&](const Change& change) {
    switch (change.subject) {
      case Subject::kAllKernels:
      case Subject::kAllCopies: return true;
      case Subject::kKernel:
      case Subject::kGraph:
      case Subject::kRegion: return is_on_gpu && change.base.time >= least;
      case Subject::kRegionWall: return !is_on_gpu && least > 0 && change.base.time >= least;
      default: return false;
    }
  };
  for (const auto* list : {&comparison.work, &comparison.regions, &comparison.totals}) {
    for (const Change& change : *list) {
      if (is_gated(change) && exceeds(change.next.time, change.base.time * (1 + max_percent / 100)))
        verdict.breaches.push_back(change);
    }
  }
  return verdict;
}

}  // namespace gpuprof::analysis
