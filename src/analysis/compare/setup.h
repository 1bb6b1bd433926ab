#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "analysis/diagnosis/sampled.h"

namespace gpuprof::analysis {

/// What a run's times depend on besides the program. What the trace does not say is left out.
struct Setup {
  /// By label: the GPUs, the driver and how the run was recorded.
  std::map<std::string, std::string> facts;

  /// Of all GPUs together, if they were sampled.
  std::optional<WorkingClock> clock;

  /// A run on several hosts can have several values for one pair.
  struct Pair {
    std::set<std::string> connections;
    /// Codes of GpuLink::refusal().
    std::set<std::string> refusals;
    bool is_access_known = false;
  };
  /// By NVML's numbers, the lower first, for both directions.
  std::map<std::pair<uint32_t, uint32_t>, Pair> pairs;
};

Setup describe_setup(const Trace& trace);

/// A sentence for each fact that both know, and that differs, and for each kind of change between
/// GPUs.
std::vector<std::string> setup_differences(const Setup& base, const Setup& next);

}  // namespace gpuprof::analysis
