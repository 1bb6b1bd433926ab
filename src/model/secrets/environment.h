#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace gpuprof {

using Environment = std::map<std::string, std::string>;

/// The few variables that a trace may hold: CUDA and NCCL settings, and job ranks.
Environment allowed_variables(const Environment& environment);

/// The rank that torchrun, MPI or Slurm gave the process.
std::optional<int64_t> rank_from(const Environment& environment);

/// A shell command line, with the values of secret-looking options and variables blanked.
std::string redacted_command(const std::vector<std::string>& arguments,
                             const Environment& environment);

}  // namespace gpuprof
