#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuprof {

/// What stands in a secret's place.
inline constexpr std::string_view kRedacted = "[redacted]";

/// True for HF_TOKEN, PGPASSWORD or --accessToken, and not for --max-tokens or --keyframe.
bool is_secret_name(std::string_view name);

/// The words of a command with their secrets blanked, and all else as it was. It looks within
/// shell scripts, URLs, HTTP headers and JSON. `known_secrets` are blanked wherever they occur.
std::vector<std::string> blank_secrets(const std::vector<std::string>& words,
                                       const std::vector<std::string_view>& known_secrets = {});

using Environment = std::map<std::string, std::string>;

/// The few variables that a trace may hold: CUDA and NCCL settings, and job ranks.
Environment allowed_variables(const Environment& environment);

/// The rank that torchrun, MPI or Slurm gave the process.
std::optional<int64_t> rank_from(const Environment& environment);

/// A shell command line, with the values of secret-looking options and variables blanked.
std::string redacted_command(const std::vector<std::string>& arguments,
                             const Environment& environment);

/// The secrets that can be told without knowing a shell's words, as parts of `text`: those in URLs
/// and JSON, and the tokens of some well-known services.
std::vector<std::string_view> find_embedded_secrets(std::string_view text);

/// The name of an option, a variable, a header or a member that `text` starts with, or ends with.
std::string_view leading_name(std::string_view text);
std::string_view trailing_name(std::string_view text);

}  // namespace gpuprof
