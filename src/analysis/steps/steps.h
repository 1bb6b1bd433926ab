#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/core/intervals.h"
#include "analysis/core/statistics.h"
#include "model/trace.h"

namespace gpuprof::analysis {

class Analysis;

/// Where no name says that they are steps.
inline constexpr size_t kFewestSteps = 3;

/// The program's main loop, as the GPU saw it, or without one as the host did.
struct Steps {
  /// The NVTX range that marks each step, with its numbers folded. Empty if there is none.
  std::string region = {};
  /// The range's name or --step says that these are the steps. Otherwise they only repeat.
  bool is_named = false;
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

  /// The region, or the first of the phases: which is the heaviest may change from run to run.
  const std::string& first_region() const { return phases.empty() ? region : phases.front(); }
  /// The steps that `period` is of. The last step has no period, unless it is the only one.
  std::span<const Interval> timed() const;
  /// False for what comes in bursts, with the real steps between them.
  bool has_even_period() const { return period.median >= period.mean / 3; }
  /// Works out the warm-up and the period from `times`.
  void summarize_periods();
};

/// Those of the process with the most GPU time. Nothing if the work does not repeat, or if what
/// repeats may be the layers of one pass. The trace must have kAttribution.
std::optional<Steps> find_steps(const Analysis& analysis);

/// The same for each of these processes.
std::vector<std::optional<Steps>> find_steps_of(const Analysis& analysis,
                                                const std::vector<ProcessId>& processes);

struct HostSteps {
  ThreadId thread{};
  Steps steps;
  /// The time within their ranges.
  IntervalSet ranges;
};

/// From the ranges alone: those of the slowest thread that has the main loop.
std::optional<HostSteps> find_host_steps(const Analysis& analysis);

/// The ranges that --step names. Empty without it.
IdVector<RangeId, char> mark_told_steps(const Analysis& analysis);

}  // namespace gpuprof::analysis
