#pragma once

#include "model/trace.h"

namespace gpuprof {

/// The reverse of a merge: a trace for each of `count` groups of processes, with only the facts
/// that it refers to. A GPU's samples go to each group that used it. All groups together take about
/// as much time and memory as the whole.
std::vector<Trace> split_trace(const Trace& whole, const IdVector<ProcessId, uint32_t>& groups,
                               size_t count);

}  // namespace gpuprof
