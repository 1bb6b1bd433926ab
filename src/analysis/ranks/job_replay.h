#pragma once

#include <functional>

#include "analysis/ranks/pace.h"

namespace gpuprof::analysis::ranks {

/// What a rank's own time in a step of the Pace is multiplied by.
using PaceEdit = std::function<double(uint32_t rank, size_t step)>;

struct JobForecast {
  /// When the last collective ends, on the job's clock.
  double end = 0;
  /// The length of each step of the Pace.
  std::vector<double> steps;
};

/// Plays a job again from its summaries. Each rank spends its own time, starts each collective when
/// it is ready, and waits for those that held it up. A collective ends its transfer time after its
/// last rank has started it.
JobForecast replay_job(const std::vector<RankSummary>& ranks, const Matches& matches,
                       const Pace& pace, const std::vector<IntervalSet>& hidden_waits,
                       const PaceEdit& edit);

}  // namespace gpuprof::analysis::ranks
