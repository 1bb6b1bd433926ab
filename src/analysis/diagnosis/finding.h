#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/diagnosis/origin.h"
#include "analysis/diagnosis/remedy.h"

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
inline constexpr std::string_view kStragglerId = "straggler";
inline constexpr std::string_view kSlowModuleId = "slow-module";
inline constexpr std::string_view kTailLatencyId = "tail-latency";
inline constexpr std::string_view kStutterId = "stutter";

struct Finding {
  /// Several findings can have the same id, each for another region.
  std::string_view id = {};
  /// The most GPU time that the remedy could save, added over the GPUs. With no GPU work, or for
  /// a tail, the host's time.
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
  /// They are gone once `origin` has been worked out from them.
  CulpritSample culprits = {};
  Origin origin = {};
  /// For a straggler, a tail or a finding on the host, what the verdict says of it.
  std::string summary = {};

  /// False if its fix would not shorten the steady state, or only some instances of a range.
  bool shortens_steady_state() const {
    return id != kWarmUpId && id != kTailLatencyId && id != kStutterId;
  }
  std::string origin_text() const { return origin.text(id != kSlowModuleId); }
  std::optional<int64_t> metric(std::string_view name) const {
    const auto* found = find_first(metrics, [name](auto& each) { return each.first == name; });
    return found != nullptr ? std::optional(found->second) : std::nullopt;
  }
};

}  // namespace gpuprof::analysis
