#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/core/analysis.h"
#include "analysis/diagnosis/idle.h"
#include "analysis/diagnosis/remedy.h"
#include "analysis/steps/steps.h"

namespace gpuprof::analysis {

struct DevicePair {
  uint32_t source = 0;
  uint32_t destination = 0;
  int64_t copies = 0;
  int64_t bytes = 0;
};

struct SampledFunction {
  std::string name;
  std::string module;
  /// Taken in the function itself.
  int64_t samples = 0;
};

inline constexpr std::string_view kWarmUpId = "warm-up";

struct Finding {
  /// One of finding_ids(). Several findings can have the same id, each for another region.
  std::string_view id = {};
  /// The most GPU time that the remedy could save, added over the GPUs.
  Nanos cost{};
  /// Where most of the cost lies; kRootRegion if no one region has it.
  RegionId region = kRootRegion;
  std::string evidence = {};
  std::string advice = {};
  /// The numbers in the evidence, by their JSON keys.
  std::vector<std::pair<std::string_view, int64_t>> metrics = {};
  std::vector<DevicePair> device_pairs = {};
  /// What the host ran meanwhile, the OS calls that it waited in, and what other threads ran during
  /// those. Largest first.
  std::vector<SampledFunction> functions = {};
  std::vector<std::pair<StringId, Nanos>> waits = {};
  std::vector<SampledFunction> other_functions = {};
  /// A stretch of the timeline that shows it.
  Interval example = Interval::nothing();
  /// Which form of the fault it is, for those that have several.
  std::string_view form = {};
  /// The kernels that it is about, with their time. Longest first.
  std::vector<std::pair<StringId, Nanos>> kernels = {};
  /// Its edit is gone once it has been priced.
  Remedy remedy = {};
  Saving saving = {};
};

/// Where the GPUs' time went, and what to do about it.
struct Diagnosis {
  std::vector<GpuAccount> gpus;
  std::optional<Steps> steps;
  /// After the start-up and the warm-up, which have a finding of their own.
  Nanos steady_from = -kTimeLimit;
  /// The largest saving first, and the warm-up last.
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
    const IntervalSet spans =
        union_of(mapped(gpus, [](const GpuAccount& gpu) { return gpu.use.span; }));
    if (spans.empty()) return {};
    // The time between unrelated traces is no part of either.
    return overlap(
        obstacle_to_replay ? spans : IntervalSet{{spans.front().start, spans.back().end}},
        {from, kTimeLimit});
  }
  Nanos steady_elapsed() const { return elapsed(steady_from); }

  /// These are added over the GPUs.
  Nanos span() const {
    return total_time(gpus, [](const GpuAccount& gpu) { return gpu.span(); });
  }
  Nanos busy() const {
    return total_time(gpus, [](const GpuAccount& gpu) { return gpu.busy; });
  }
};

/// What a trace must have been loaded with.
inline constexpr Parts kDiagnosisParts =
    replay::kReplayParts | kCudaOverhead | kMetrics | kCpuSamples | kThreadStates;

enum class Pricing : uint8_t {
  /// The findings have no savings and no order.
  kCostsOnly,
  kWithSavings,
};

/// Regions are those of `analysis`, which should fold numbered names. With savings and some GPU
/// work, `meanwhile` runs beside the rules, and may read the GPUs' accounts and the steady state.
Diagnosis diagnose(const Analysis& analysis, Pricing pricing = Pricing::kWithSavings,
                   const std::function<void(const Diagnosis&)>& meanwhile = {});

std::vector<std::string> finding_ids();

}  // namespace gpuprof::analysis
