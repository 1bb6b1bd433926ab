#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/containers/lists.h"
#include "base/text/utf8.h"

namespace gpuprof {

std::string to_lower(std::string_view text);
std::string_view trim(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [text](std::string_view part) { return contains(text, part); });
}

inline bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return holds(words, word);
}

/// The same as ==, for hot code: compilers inline this, and often not that.
template <size_t Size>
[[gnu::always_inline]] inline bool is_literally(
    std::string_view text, const char (&literal)[Size]) {  // NOLINT(*-c-arrays)
  return text.size() == Size - 1 && __builtin_memcmp(text.data(), literal, Size - 1) == 0;
}

/// The same again, and without a call for texts of 4 to 16 bytes.
[[gnu::always_inline]] inline bool are_same(std::string_view a, std::string_view b) {
  const size_t size = a.size();
  if (size != b.size()) return false;
  const auto ends_agree = [&](size_t width) __attribute__((always_inline)) {
    return __builtin_memcmp(a.data(), b.data(), width) == 0 &&
           __builtin_memcmp(a.data() + size - width, b.data() + size - width, width) == 0;
  };
  return size < 4 || size > 16 ? a == b : size < 8 ? ends_agree(4) : ends_agree(8);
}

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
inline bool is_identifier_character(char c) { return is_letter(c) || is_digit(c) || c == '_'; }

inline std::optional<std::string_view> unless_empty(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

/// The whole of `text` as a decimal integer.
std::optional<int64_t> parse_integer(std::string_view text);

/// "; did you mean 'x'?" for the candidate nearest to `typed`, or nothing if none is near.
std::string suggestion(std::string_view typed, const std::vector<std::string>& candidates);

/// Appends `text` as a quoted, valid JSON string.
void append_json_string(std::string& out, std::string_view text);

/// Appends `text` so that Markdown shows it as it is, in a paragraph or a table.
void append_markdown(std::string& out, std::string_view text);

std::string shell_quote(std::string_view word);
/// The reverse, for a line of such words. Nothing but quotes and backslashes is special.
std::vector<std::string> split_shell_words(std::string_view line);

/// The terminal cells that printable text takes.
size_t display_width(std::string_view text);

/// Cuts printable text to `width` cells, ending in an ellipsis.
std::string clip_to_width(std::string_view text, size_t width);

/// Printable lines of at most `width` cells, broken at spaces, each after its lead.
std::string wrap_text(std::string_view text, size_t width, std::string_view first_lead = {},
                      std::string_view lead = {});

}  // namespace gpuprof
