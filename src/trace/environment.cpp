#include "trace/environment.h"

#include <algorithm>
#include <array>

#include "base/rank_variables.h"
#include "base/text.h"

namespace gpuprof {
namespace {

constexpr std::string_view kRedacted = "[redacted]";

/// Goes by whole words, so that --max-tokens and --tokenizer are left alone.
bool looks_secret(std::string_view name) {
  constexpr std::array<std::string_view, 10> kWords = {
      "token",  "secret", "password",   "passwd",      "key",
      "apikey", "auth",   "credential", "credentials", "cookie"};
  std::string spelled = to_lower(name);
  std::replace(spelled.begin(), spelled.end(), '-', '_');
  const std::vector<std::string> words = split(spelled, '_');
  return std::find_first_of(words.begin(), words.end(), kWords.begin(), kWords.end()) !=
         words.end();
}

}  // namespace

bool is_allowed_variable(std::string_view name) {
  constexpr std::array<std::string_view, 13> kJobVariables = {"LOCAL_RANK",
                                                              "WORLD_SIZE",
                                                              "LOCAL_WORLD_SIZE",
                                                              "GROUP_RANK",
                                                              "OMPI_COMM_WORLD_SIZE",
                                                              "OMPI_COMM_WORLD_LOCAL_RANK",
                                                              "PMI_SIZE",
                                                              "SLURM_LOCALID",
                                                              "SLURM_NTASKS",
                                                              "SLURM_JOB_ID",
                                                              "SLURM_NODEID",
                                                              "NVIDIA_VISIBLE_DEVICES",
                                                              "PYTORCH_CUDA_ALLOC_CONF"};
  const auto is_in = [name](const auto& names) {
    return std::find(names.begin(), names.end(), name) != names.end();
  };
  if (is_in(kJobVariables) || is_in(kRankVariables)) return true;
  return (name.starts_with("CUDA_") || name.starts_with("NCCL_")) && !looks_secret(name) &&
         name != "CUDA_INJECTION64_PATH";
}

Environment allowed_variables(const Environment& environment) {
  Environment allowed = environment;
  std::erase_if(allowed, [](const auto& entry) { return !is_allowed_variable(entry.first); });
  return allowed;
}

std::optional<int64_t> rank_from(const Environment& environment) {
  for (const char* name : kRankVariables) {
    const auto found = environment.find(name);
    if (found == environment.end()) continue;
    if (const auto rank = parse_integer(found->second)) return rank;
  }
  return std::nullopt;
}

std::string redacted_command(const std::vector<std::string>& arguments,
                             const Environment& environment) {
  // A shorter value, such as "1", would match by chance.
  constexpr size_t kShortestSecret = 6;
  std::vector<std::string> words;
  bool is_secret_value = false;
  for (std::string word : arguments) {
    const size_t equals = word.find('=');
    const std::string name = word.substr(0, equals);
    const bool names_secret = !contains(name, " ") && looks_secret(name);
    if (is_secret_value && !word.starts_with('-')) {
      word = kRedacted;
    } else if (names_secret && equals != std::string::npos) {
      word = name + "=" + std::string(kRedacted);
    }
    is_secret_value = names_secret && equals == std::string::npos && name.starts_with('-');
    for (const auto& [variable, value] : environment) {
      if (value.size() < kShortestSecret || !looks_secret(variable)) continue;
      for (size_t at = 0; (at = word.find(value, at)) != std::string::npos;
           at += kRedacted.size()) {
        word.replace(at, value.size(), kRedacted);
      }
    }
    words.push_back(shell_quote(word));
  }
  return join(words, " ");
}

}  // namespace gpuprof
