#pragma once

// Finds GPU work that cannot be true, before anything is concluded from it.

#include "model/trace.h"

namespace gpuprof {

/// What a full check needs.
inline constexpr Parts kHealthParts = kCalls | kGpuOps;

/// Checks one file's operations against their launches and their streams, as far as those were
/// loaded. Each fault becomes a diagnostic. Only work with no true time of its own is left out.
/// Calls outside `window` need not have been loaded.
void check_health(Trace& trace, Interval window);

/// The part of that which finds launches with no work of their own.
void check_launches(Trace& trace, const Launches& launches, Interval window);

/// Further from its place than this, work is not just on a clock that drifted.
inline constexpr Nanos kLargestDrift = std::chrono::seconds(1);

/// No kernel does, unless the trace rounds its times to microseconds.
inline bool takes_no_time(Interval time) {
  return time.start == time.end && time.start.count() % 1000 != 0;
}

/// With programmatic launch, a kernel may start before the last has ended, but not end well before.
inline bool lies_well_within(Interval inner, Interval outer) {
  return outer.start <= inner.start && inner.end + std::chrono::microseconds(10) < outer.end;
}

}  // namespace gpuprof
