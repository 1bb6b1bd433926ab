#pragma once

#include <string_view>
#include <vector>

namespace gpuprof {

/// The secrets that can be told without knowing a shell's words, as parts of `text`: those in URLs
/// and JSON, and the tokens of some well-known services.
std::vector<std::string_view> find_embedded_secrets(std::string_view text);

/// The name of an option, a variable, a header or a member that `text` starts with, or ends with.
std::string_view leading_name(std::string_view text);
std::string_view trailing_name(std::string_view text);

}  // namespace gpuprof
