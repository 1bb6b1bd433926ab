

#include "base/text/text.h"
#include "inject/runtime/rank_variables.h"
#include "model/secrets/secrets.h"

namespace gpuprof {
namespace {

std::vector<std::string_view> secret_values(const Environment& environment) {
  // A shorter value, such as "1", would match by chance.
  constexpr size_t kShortestSecret = 6;
  std::vector<std::string_view> values;
  for (const auto& [name, value] : environment) {
    if (value.size() >= kShortestSecret && is_secret_name(name)) values.emplace_back(value);
  }
  return values;
}

bool is_allowed_variable(std::string_view name) {
  if (holds(kRankVariables, name) ||
      is_one_of(name, {"LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "GROUP_RANK",
                       "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "PMI_SIZE",
                       "SLURM_LOCALID", "SLURM_NTASKS", "SLURM_JOB_ID", "SLURM_NODEID",
                       "NVIDIA_VISIBLE_DEVICES", "PYTORCH_CUDA_ALLOC_CONF"}))
    return true;
  return (name.starts_with("CUDA_") || name.starts_with("NCCL_")) && !is_secret_name(name) &&
         name != "CUDA_INJECTION64_PATH";
}

}  // namespace

Environment allowed_variables(const Environment& environment) {
  const std::vector<std::string_view> secrets = secret_values(environment);
  Environment allowed;
  for (const auto& [name, value] : environment) {
    if (is_allowed_variable(name)) allowed[name] = blank_secrets({value}, secrets).front();
  }
  return allowed;
}

std::optional<int64_t> rank_from(const Environment& environment) {
  for (const char* name : kRankVariables) {
    if (const auto rank = parse_integer(value_or(environment, name))) return rank;
  }
  return std::nullopt;
}

std::string redacted_command(const std::vector<std::string>& arguments,
                             const Environment& environment) {
  return join(mapped(blank_secrets(arguments, secret_values(environment)), shell_quote), " ");
}

}  // namespace gpuprof
