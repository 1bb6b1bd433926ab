#pragma once

// Whether two runs did like work, judged by how often they ran each kernel and copy.

#include "analysis/compare/digest.h"

namespace gpuprof::analysis {

/// True if a step of one does the same job as a step of the other.
bool have_like_steps(const Digest& a, const Digest& b);

/// True if much of a step's time, in both, goes to kernels that a step launches equally often.
bool have_like_counts(const Digest& a, const Digest& b);

/// True if the whole runs ran what they have in common about equally often.
bool have_like_totals(const Digest& a, const Digest& b);

/// True if the steps' counts are much closer than those of the whole runs.
bool only_steps_are_alike(const Digest& a, const Digest& b);

/// Set if `b` ran nearly everything more often, or less often, by about this factor.
std::optional<double> find_work_ratio(const Digest& a, const Digest& b);

/// The bytes copied to the GPU. They follow the size of a batch.
double input_bytes(const Digest& digest, bool is_per_step);

}  // namespace gpuprof::analysis
