#pragma once

#include <vector>

#include "model/trace.h"

namespace gpuprof {

/// One trace whose time zero is the earliest of theirs. The processes of a trace with no ranks get
/// its position as their rank.
Trace merge_traces(std::vector<Trace> traces);

/// Gives all its processes the rank, unless some have one.
void rank_if_unranked(Trace& trace, int64_t rank);

}  // namespace gpuprof
