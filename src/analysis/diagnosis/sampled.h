#pragma once

#include <optional>

#include "analysis/core/intervals.h"
#include "model/trace.h"

namespace gpuprof::analysis {

/// The time that a sample stands for: half way to each neighbour.
Interval time_around(const Counter& metric, size_t sample);

/// The value of the sample nearest to `time`.
double value_near(const Counter& metric, Nanos time);

/// The SM clock of a GPU while it worked, in MHz.
struct WorkingClock {
  double mean = 0;
  /// The 5th and 95th percentiles, weighed by busy time.
  double low = 0;
  double high = 0;
  /// The busy time that the samples cover.
  Nanos time{};

  bool is_unstable() const { return low <= 0.9 * high; }
};

/// Nothing without three samples that fall on work.
std::optional<WorkingClock> working_clock(const Trace& trace, GpuId gpu, const IntervalSet& busy);

}  // namespace gpuprof::analysis
