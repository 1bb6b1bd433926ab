#pragma once

#include "analysis/ranks/clocks.h"

namespace gpuprof::analysis::ranks {

/// One collective, over all the ranks whose files have it.
struct Instance {
  /// The shortest of its kernels, which is that of the rank that came last and did not wait.
  Nanos transfer = Nanos::max();
  uint32_t last_rank = 0;
  /// How long it held up even that rank.
  Nanos exposed{};
  uint32_t members = 0;
  /// On the job's clock.
  double last_arrival = 0;
  double mean_end = 0;
};

struct Matches {
  std::vector<Clock> clocks;
  std::vector<Instance> instances;
  /// For each rank, and each of its collectives, the instance. One with no match has its own.
  std::vector<std::vector<uint32_t>> of_runs;
  /// Half of the kernels end within this of their collective's mean end, and 95% within the other.
  Nanos residual{};
  Nanos high_residual{};
  /// The part of all time in collectives that has a match, from 0 to 1.
  double matched_share = 0;
  /// For each rank, its place in a pipeline of sends and receives. Empty if there is none.
  std::vector<int> stages;

  /// With fewer matches, some of them are likely to be chance.
  bool are_reliable() const { return matched_share >= 0.75; }
};

/// Finds the collectives that are the same on several ranks, and aligns the clocks by them.
Matches match_collectives(const std::vector<RankSummary>& ranks);

}  // namespace gpuprof::analysis::ranks
