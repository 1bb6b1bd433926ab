#pragma once

#include "analysis/attribution/attribution.h"

namespace gpuprof::analysis {

/// A range as the GPU saw it, by nsys's rules: the kernels, copies and memsets launched within it
/// on its own thread.
struct Projection {
  /// From the start of the first operation to the end of the last, gaps included.
  Interval time = Interval::nothing();
  /// Calls that launched work. One that launches a graph's nodes counts once.
  uint32_t launches = 0;
  uint32_t level = 0;
  /// Direct children that launched work.
  uint32_t children = 0;
};

IdVector<RangeId, Projection> project_ranges(const Trace& trace, const Launches& launches,
                                             const RangeIndex& index);

}  // namespace gpuprof::analysis
