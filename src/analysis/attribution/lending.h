#pragma once

#include "analysis/attribution/range_index.h"

namespace gpuprof::analysis {

/// For each unit, which is an outermost range or a launch outside any, the thread that it works
/// for.
///
/// That thread must have a range around the whole unit, and launch nothing meanwhile. A coincidence
/// can give that much, so there must also be evidence that the one works for the other.
/// docs/attribution.md lists what counts.
ParentThreads find_lenders(const Trace& trace, const Launches& launches, const RangeIndex& index);

}  // namespace gpuprof::analysis
