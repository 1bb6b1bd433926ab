#pragma once

#include "analysis/diagnosis/idle.h"

namespace gpuprof::analysis {

/// For a run without steps: when it has launched each of its kernels once, if it was mostly idle
/// and several times slower until then. Libraries load, tune and allocate on first use.
std::optional<Nanos> find_end_of_start_up(const Trace& trace, const std::vector<GpuAccount>& gpus);

}  // namespace gpuprof::analysis
