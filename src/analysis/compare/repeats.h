#pragma once

// Tells the ranks of one job from repeats of one run.

#include "model/trace.h"

namespace gpuprof::analysis {

/// The paths of two merged files that have the same rank, or have no rank and either ran one after
/// the other or on the same GPU.
std::optional<std::pair<std::string, std::string>> find_likely_repeats(const Trace& trace);

/// The rank of a trace of one file, if it has just one.
std::optional<int64_t> only_rank(const Trace& trace);

}  // namespace gpuprof::analysis
