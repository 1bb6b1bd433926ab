#pragma once

#include <array>

namespace gpuprof {

/// Innermost launcher first: under `srun torchrun`, SLURM_PROCID numbers the node, not the worker.
inline constexpr std::array<const char*, 6> kRankVariables = {
    "RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK", "SLURM_PROCID"};

}  // namespace gpuprof
