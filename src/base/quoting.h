#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpuprof {

/// Appends `text` as a quoted, valid JSON string.
void append_json_string(std::string& out, std::string_view text);

/// Appends `text` so that Markdown shows it as it is, in a paragraph or a table.
void append_markdown(std::string& out, std::string_view text);

std::string shell_quote(std::string_view word);
/// The reverse, for a line of such words. Nothing but quotes and backslashes is special.
std::vector<std::string> split_shell_words(std::string_view line);

}  // namespace gpuprof
