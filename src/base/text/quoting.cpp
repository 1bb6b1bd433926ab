
#include <fmt/format.h>

#include <utility>

#include "base/text/text.h"

namespace gpuprof {

void append_json_string(std::string& out, std::string_view text) {
  uint8_t special = 0;
  for (const char c : text) {
    const auto byte = static_cast<uint8_t>(c);
    special |= static_cast<uint8_t>(byte < 0x20 || byte >= 0x7F || c == '"' || c == '\\');
  }
  out += '"';
  if (special == 0) {
    out += text;
  } else {
    const std::string valid = repair_utf8(text);
    for (std::string_view rest = valid; !rest.empty();) {
      const std::string_view sequence = rest.substr(0, utf8_sequence_length(rest));
      const char32_t code = decode_utf8(sequence);
      if (code == '"' || code == '\\') out += '\\';
      out += drives_terminal(code) ? fmt::format("\\u{:04x}", uint32_t{code}) : sequence;
      rest.remove_prefix(sequence.size());
    }
  }
  out += '"';
}

void append_markdown(std::string& out, std::string_view text) {
  for (const char c : printable(text)) {
    // In a comment on a pull request, it would notify the user of that name.
    if (c == '@' && (out.empty() || !is_identifier_character(out.back()))) {
      out += "@<!---->";
      continue;
    }
    if (c == '<' || c == '>' || c == '&') {
      out += c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&amp;";
      continue;
    }
    if (contains("\\|`*[]~$_", {&c, 1})) out += '\\';
    out += c;
  }
}

std::string shell_quote(std::string_view word) {
  const auto plain = [](char c) {
    return is_identifier_character(c) || contains("-+=/.,:@%", {&c, 1});
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return std::string(word);
  std::string out = "'";
  for (const char c : word) out += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return out + "'";
}

std::vector<std::string> split_shell_words(std::string_view line) {
  std::vector<std::string> words;
  bool is_quoted = false;
  bool is_in_word = false;
  for (size_t at = 0; at < line.size(); ++at) {
    if (line[at] == ' ' && !is_quoted) {
      is_in_word = false;
      continue;
    }
    if (!std::exchange(is_in_word, true)) words.emplace_back();
    if (line[at] == '\'') {
      is_quoted = !is_quoted;
    } else {
      if (line[at] == '\\' && !is_quoted && at + 1 < line.size()) ++at;
      words.back() += line[at];
    }
  }
  return words;
}

}  // namespace gpuprof
