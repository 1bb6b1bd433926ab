#pragma once

#include "analysis/core/analysis.h"
#include "analysis/core/intervals.h"
#include "analysis/steps/steps.h"

namespace gpuprof::analysis {

/// What a thread's time goes to. A moment counts for the first that fits it.
enum class HostPart : uint8_t {
  kImport,
  kCollection,
  kGil,
  kLoader,
  kOptimizer,
  kModules,
  kBackward,
  kWaiting,
  kPython,
  kOther,
};

struct HostPartName {
  std::string_view key;
  std::string_view label;
};

inline constexpr auto kHostParts = std::to_array<HostPartName>({
    {"import", "importing"},
    {"garbage_collection", "garbage collection"},
    {"gil", "waiting for the GIL"},
    {"loader", "the loader"},
    {"optimizer", "the optimiser"},
    {"modules", "modules"},
    {"backward", "other backward work"},
    {"waiting", "waiting"},
    {"python", "other Python code"},
    {"other", "working"},
});

/// The time of the thread that runs the main loop, or else of the busiest.
struct HostAccount {
  ThreadId thread{};
  /// All that is accounted for. In a selection it has gaps.
  IntervalSet time = {};
  /// The steps after the warm-up, or without steps, all of it.
  IntervalSet steady = {};
  /// The part of that within the ranges which mark the steps.
  IntervalSet in_steps = {};
  /// Together they are `steady`.
  std::array<IntervalSet, kHostParts.size()> parts = {};

  const IntervalSet& operator[](HostPart part) const { return parts.at(index_of(part)); }
};

/// Nothing if the trace says too little of any thread. It drops `steps` if a selection has left
/// gaps between them.
std::optional<HostAccount> account_for_host(const Analysis& analysis,
                                            std::optional<HostSteps>& steps);

}  // namespace gpuprof::analysis
