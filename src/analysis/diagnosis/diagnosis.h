#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/core/analysis.h"
#include "analysis/diagnosis/idle.h"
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
};

/// Where the GPUs' time went, and what to do about it.
struct Diagnosis {
  std::vector<GpuAccount> gpus;
  std::optional<Steps> steps;
  /// Costliest first.
  std::vector<Finding> findings;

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
    kAttribution | kOsCalls | kLibraryCalls | kMetrics | kCpuSamples | kThreadStates;

/// Regions are those of `analysis`, which should fold numbered names.
Diagnosis diagnose(const Analysis& analysis);

std::vector<std::string> finding_ids();

}  // namespace gpuprof::analysis
