#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/core/analysis.h"
#include "analysis/diagnosis/finding.h"
#include "analysis/diagnosis/host/host_account.h"
#include "analysis/diagnosis/idle.h"
#include "analysis/graphics/frame_findings.h"
#include "analysis/ranks/job.h"
#include "analysis/steps/steps.h"

namespace gpuprof::analysis {

/// Where the GPUs' time went, and what to do about it.
struct Diagnosis {
  std::vector<GpuAccount> gpus;
  /// Only with savings, and no GPU work. The steps are then the host's.
  std::optional<HostAccount> host;
  /// Set for a renderer. With no CUDA work, the steps are then its frames.
  std::optional<FrameAccount> frames;
  /// Set instead if the trace has frames that are not its main loop.
  std::string advice_on_frames;
  /// The time of the frames, or else of the codecs, where there is neither CUDA work nor a `host`.
  IntervalSet media_time;
  std::optional<Steps> steps;
  /// Set if several GPUs communicate, or if the trace is one rank of a job.
  std::shared_ptr<const ranks::Job> job;
  /// After the start-up and the warm-up, which have a finding of their own.
  Nanos steady_from = -kTimeLimit;
  /// The largest saving first, then any tail, and the warm-up last. On the host, the costliest
  /// first.
  std::vector<Finding> findings;

  struct Together {
    /// Places in `findings`.
    std::vector<size_t> findings;
    Saving saving;
  };
  /// What the first few fixes save if all are made.
  std::optional<Together> together;
  /// From the first launch to the end of the last GPU operation, and the same in a replay.
  Nanos measured{};
  Nanos replayed{};
  /// The share of the steady state's kernel time that is known to be near the hardware's limits.
  double percent_near_limits = 0;
  /// The steady state's largest cause of idle time, if it is mostly idle.
  std::optional<IdleCause> main_idle_cause;

  /// Why the savings are the rules' own figures, if no replay was made.
  std::optional<std::string_view> obstacle_to_replay;

  /// From the first GPU operation to the end of the last, as far as that lies after `from`.
  Nanos elapsed(Nanos from = -kTimeLimit) const {
    if (gpus.empty()) return overlap(host ? host->time : media_time, {from, kTimeLimit});
    const IntervalSet spans =
        union_of(mapped(gpus, [](const GpuAccount& gpu) { return gpu.use.span; }));
    if (spans.empty()) return {};
    // The time between unrelated traces is no part of either.
    return overlap(
        obstacle_to_replay ? spans : IntervalSet{{spans.front().start, spans.back().end}},
        {from, kTimeLimit});
  }
  Nanos steady_elapsed() const { return host ? total_length(host->steady) : elapsed(steady_from); }

  /// These are added over the GPUs.
  Nanos span() const {
    if (gpus.empty()) return steady_elapsed();
    return total_time(gpus, [](const GpuAccount& gpu) { return gpu.span(); });
  }
  Nanos busy() const {
    return total_time(gpus, [](const GpuAccount& gpu) { return gpu.busy; });
  }
};

/// What a trace must have been loaded with.
inline constexpr Parts kDiagnosisParts =
    replay::kReplayParts | kCudaOverhead | kMetrics | kCpuSamples | kThreadStates | kRangeDetails |
    kPythonStacks | ranks::kRankParts | kGpuSwitch | kContextInfo;

enum class Pricing : uint8_t {
  /// The findings have no savings and no order, and all are about the GPUs.
  kCostsOnly,
  kWithSavings,
};

/// Regions are those of `analysis`, which should fold numbered names. With savings and some GPU
/// work, `meanwhile` runs beside the rules, and may read the GPUs' accounts and the steady state.
/// With a `job`, the trace stands for all of its ranks.
Diagnosis diagnose(const Analysis& analysis, Pricing pricing = Pricing::kWithSavings,
                   const std::function<void(const Diagnosis&)>& meanwhile = {},
                   std::shared_ptr<const ranks::Job> job = {});

std::vector<std::string> cuda_finding_ids();
/// Those, and the ids of the findings about frames and codecs.
std::vector<std::string> finding_ids();

}  // namespace gpuprof::analysis
