#include "base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <numeric>
#include <utility>

namespace gpuprof {
namespace {

char32_t decode_utf8(std::string_view sequence) {
  const auto lead = static_cast<uint8_t>(sequence[0]);
  if (sequence.size() == 1) return lead;
  char32_t code = lead & (0xFFU >> (sequence.size() + 1));
  for (const char byte : sequence.substr(1)) code = code << 6 | (byte & 0x3FU);
  return code;
}

/// Controls, and the marks that reorder the text around them.
bool drives_terminal(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x202A && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

// wcwidth() would make the output depend on the locale.
size_t cell_width(char32_t code) {
  if (code >= 0x300 && code <= 0x36F) return 0;
  const bool wide = (code >= 0x1100 && code <= 0x115F) || (code >= 0x2E80 && code <= 0xA4CF) ||
                    (code >= 0xAC00 && code <= 0xD7A3) || (code >= 0xF900 && code <= 0xFAFF) ||
                    (code >= 0xFF00 && code <= 0xFF60) || (code >= 0x1F300 && code <= 0x1FAFF) ||
                    (code >= 0x20000 && code <= 0x3FFFD);
  return wide ? 2 : 1;
}

std::string escape_bytes(std::string_view text, bool controls_too) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    const size_t length = utf8_sequence_length(text);
    const std::string_view sequence = text.substr(0, std::max<size_t>(length, 1));
    if (length != 0 && !(controls_too && drives_terminal(decode_utf8(sequence)))) {
      out += sequence;
    } else if (sequence == "\n") {
      out += "\\n";
    } else if (sequence == "\t") {
      out += "\\t";
    } else {
      for (const char byte : sequence) out += fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
    }
    text.remove_prefix(sequence.size());
  }
  return out;
}

/// The bytes of `text` that fit in `limit` cells, and the cells that they take.
std::pair<size_t, size_t> measure(std::string_view text, size_t limit) {
  size_t at = 0;
  size_t width = 0;
  while (at < text.size()) {
    const size_t length = std::max<size_t>(utf8_sequence_length(text.substr(at)), 1);
    const size_t cells = cell_width(decode_utf8(text.substr(at, length)));
    if (width + cells > limit) break;
    width += cells;
    at += length;
  }
  return {at, width};
}

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (letter == to[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

size_t utf8_sequence_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (text.size() < length) return 0;
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xC0) != 0x80) return 0;
  }
  const char32_t code = decode_utf8(text.substr(0, length));
  const bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return overlong || surrogate || code > 0x10FFFF ? 0 : length;
}

bool is_valid_utf8(std::string_view text) {
  uint64_t bits = 0;
  if (text.size() < sizeof bits) {
    for (const char byte : text) bits |= static_cast<uint8_t>(byte);
  } else {
    for (size_t at = 0; at < text.size(); at += sizeof bits) {
      uint64_t word = 0;
      std::memcpy(&word, text.data() + std::min(at, text.size() - sizeof word), sizeof word);
      bits |= word;
    }
  }
  if ((bits & 0x8080808080808080) == 0) return true;
  while (!text.empty()) {
    const size_t length = utf8_sequence_length(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::string repair_utf8(std::string_view text) {
  return is_valid_utf8(text) ? std::string(text) : escape_bytes(text, false);
}

std::string printable(std::string_view text) { return escape_bytes(text, true); }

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

size_t display_width(std::string_view text) { return measure(text, SIZE_MAX).second; }

std::string clip_to_width(std::string_view text, size_t width) {
  if (measure(text, width).first == text.size()) return std::string(text);
  return std::string(text.substr(0, measure(text, std::max<size_t>(width, 1) - 1).first)) + "…";
}

void append_markdown(std::string& out, std::string_view text) {
  for (const char c : printable(text)) {
    if (c == '<' || c == '>' || c == '&') {
      out += c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&amp;";
      continue;
    }
    if (contains("\\|`*[]~$_", {&c, 1})) out += '\\';
    out += c;
  }
}

std::string wrap_text(std::string_view text, size_t width, std::string_view first_lead,
                      std::string_view lead) {
  std::string out(first_lead);
  size_t column = display_width(first_lead);
  bool is_line_empty = true;
  for (const std::string& word : split(printable(text), ' ')) {
    const size_t size = display_width(word);
    if (!is_line_empty && column + 1 + size > width) {
      out.append(1, '\n').append(lead);
      column = display_width(lead);
    } else if (!is_line_empty) {
      out += ' ';
      ++column;
    }
    out += word;
    column += size;
    is_line_empty = false;
  }
  return out + '\n';
}

std::string shell_quote(std::string_view word) {
  const auto plain = [](char c) {
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
           contains("_-+=/.,:@%", {&c, 1});
  };
  if (!word.empty() && std::all_of(word.begin(), word.end(), plain)) return std::string(word);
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

std::string to_lower(std::string_view text) {
  std::string out(text);
  for (char& c : out) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return out;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    parts.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string out;
  for (const std::string& part : parts) {
    if (&part != parts.data()) out += separator;
    out += part;
  }
  return out;
}

std::string suggestion(std::string_view typed, const std::vector<std::string>& candidates) {
  const std::string* nearest = nullptr;
  size_t least = std::max<size_t>(2, typed.size() / 3) + 1;
  for (const std::string& candidate : candidates) {
    const size_t distance = edit_distance(to_lower(typed), to_lower(candidate));
    if (distance < least) {
      least = distance;
      nearest = &candidate;
    }
  }
  return nearest != nullptr ? fmt::format("; did you mean '{}'?", *nearest) : "";
}

std::optional<int64_t> parse_integer(std::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace gpuprof
