#pragma once

#include <vector>

#include "events/interval.h"

namespace gpuprof::analysis {

/// Intervals in order, with gaps between them.
using IntervalSet = std::vector<Interval>;

IntervalSet union_of(std::vector<Interval> intervals);
IntervalSet intersection_of(const IntervalSet& a, const IntervalSet& b);

/// The parts of `a` that `b` does not cover.
IntervalSet difference_of(const IntervalSet& a, const IntervalSet& b);

Nanos total_length(const IntervalSet& set);
/// How much of `time` the set covers. It visits each interval in `time`: see `Coverage`.
Nanos overlap(const IntervalSet& set, Interval time);

/// True if the set covers any of `time`, or holds it if it is an instant.
bool meets(const IntervalSet& set, Interval time);

}  // namespace gpuprof::analysis
