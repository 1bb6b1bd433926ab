#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/core/statistics.h"
#include "model/trace.h"

namespace gpuprof::analysis {

class Analysis;

/// The program's main loop, as the GPU saw it.
struct Steps {
  /// The NVTX range that marks each step, with its numbers folded. Empty if there is none.
  std::string region = {};
  /// Without a region, the kernel or graph that each step has once.
  StringId marker{};
  /// Set if that range is only a part of each step: the ranges that make up one, in order.
  std::vector<std::string> phases = {};
  /// In order. Each lasts until the next begins; the last ends with its work.
  std::vector<Interval> times = {};
  /// How many of the first are much slower than the rest.
  size_t warm_up = 0;
  /// From start to start, after the warm-up.
  Summary period = {};
  double period_p90 = 0;

  Nanos steady_from() const { return times[warm_up].start; }
  /// The step that GPU work which starts at `time` belongs to.
  std::optional<size_t> step_at(Nanos time) const;
};

/// Nothing if the work does not repeat, or if what repeats may be the layers of one pass.
/// The trace must have kAttribution.
std::optional<Steps> find_steps(const Analysis& analysis);

}  // namespace gpuprof::analysis
