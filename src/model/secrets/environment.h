#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuprof {

using Environment = std::map<std::string, std::string>;

/// True for the few variables that a trace may hold: CUDA and NCCL settings, and job ranks.
bool is_allowed_variable(std::string_view name);

Environment allowed_variables(const Environment& environment);

/// The rank that torchrun, MPI or Slurm gave the process.
std::optional<int64_t> rank_from(const Environment& environment);

/// A shell command line, with the values of secret-looking options and variables blanked.
std::string redacted_command(const std::vector<std::string>& arguments,
                             const Environment& environment);

}  // namespace gpuprof
