#pragma once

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

}  // namespace gpuprof
