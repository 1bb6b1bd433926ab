#pragma once

#include <vector>

#include "trace/interval.h"

namespace gpuprof {

/// Intervals in order, with gaps between them.
using IntervalSet = std::vector<Interval>;

IntervalSet union_of(std::vector<Interval> intervals);
IntervalSet intersection_of(const IntervalSet& a, const IntervalSet& b);

/// The parts of `a` that `b` does not cover.
IntervalSet difference_of(const IntervalSet& a, const IntervalSet& b);

Nanos total_length(const IntervalSet& set);
/// How much of `time` the set covers.
Nanos overlap(const IntervalSet& set, Interval time);

}  // namespace gpuprof
