#pragma once

#include <optional>
#include <string>

#include "model/trace.h"

namespace gpuprof::analysis {

enum class KernelBound : uint8_t { kCompute, kBandwidth, kUncoalesced, kLatency };

/// What Nsight Compute's counters say holds a kernel back.
struct KernelLimit {
  KernelBound bound = KernelBound::kLatency;
  /// How much of the busiest unit's peak does useful work, from 0 to 1.
  double useful_fraction = 0;
  /// Whole sentences, with the counters' figures.
  std::string evidence;
  std::string advice;
};

/// "compute", "bandwidth", "uncoalesced access" or "latency".
std::string_view label(KernelBound bound);

/// Nothing if the report lacks the section SpeedOfLight.
std::optional<KernelLimit> limit_of(const KernelCounters& counters);

/// Nothing if no counters were joined to the trace for the kernel of this name.
std::optional<KernelLimit> limit_from_counters(const Trace& trace, StringId kernel);

}  // namespace gpuprof::analysis
