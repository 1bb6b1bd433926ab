#pragma once

#include "analysis/ranks/matching.h"

namespace gpuprof::analysis::ranks {

/// The stretches of a job in which its ranks are compared.
struct JobSteps {
  /// The steps lie between these, on the job's clock. There are none if there is no step.
  std::vector<double> edges;
  /// The collective that each edge is the end of, or kNone.
  std::vector<uint32_t> instances;
  /// For each edge, the number of the rank's step that follows, from zero. The warm-up is left out,
  /// and mostly step 0 too.
  std::vector<size_t> numbers;
  /// Otherwise the numbers only count parts of the run.
  bool has_step_numbers = false;
  /// Each is one step of the ranks, and not several, as when gradients are accumulated.
  bool are_steps = false;
  /// The run has no two collectives that would do, so its one step starts with the recordings.
  bool is_whole_run = false;

  size_t step_count() const { return std::max<size_t>(edges.size(), 1) - 1; }
  Interval step_of(const Clock& clock, size_t step) const {
    return {clock.to_rank(edges[step]), clock.to_rank(edges[step + 1])};
  }
  /// The nearest, for a time outside all.
  size_t step_at(double time) const {
    return std::upper_bound(edges.begin() + 1, edges.end() - 1, time) - edges.begin() - 1;
  }
};

/// From one of the ranks that `is_judged` marks. Each ends with a collective, where there are any.
JobSteps find_job_steps(const std::vector<RankSummary>& ranks, const Matches& matches,
                        const std::vector<char>& is_judged);

}  // namespace gpuprof::analysis::ranks
