#pragma once

#include <vector>

#include "model/trace.h"

namespace gpuprof {

/// One trace whose time zero is the earliest of theirs. The processes of a trace with no ranks get
/// its position as their rank.
Trace merge_traces(std::vector<Trace> traces);

}  // namespace gpuprof
