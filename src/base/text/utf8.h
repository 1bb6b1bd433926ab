#pragma once

#include <string>
#include <string_view>

namespace gpuprof {

/// PowerShell's `>` writes UTF-16, and begins it with a byte order mark.
inline bool is_utf16(std::string_view bytes) {
  return bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
}

/// A text file's bytes as UTF-8, with no byte order mark.
std::string decode_text(std::string bytes);

/// The length of the valid UTF-8 sequence that starts `text`, or 0.
size_t utf8_sequence_length(std::string_view text);
bool is_valid_utf8(std::string_view text);

/// The character in one valid sequence.
char32_t decode_utf8(std::string_view sequence);

/// Controls, and the marks that reorder the text around them.
bool drives_terminal(char32_t code);

/// Spells bytes that are not UTF-8 as `\xNN`, so that distinct names stay distinct.
std::string repair_utf8(std::string_view text);

/// Also spells out control characters, so that a name cannot drive a terminal or break a line.
std::string printable(std::string_view text);

/// What is no character becomes U+FFFD.
inline void append_utf8(std::string& out, char32_t code) {
  if (code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) code = 0xFFFD;
  if (code < 0x80) {
    out += static_cast<char>(code);
    return;
  }
  const int trailing = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out += static_cast<char>((0xFF80 >> trailing & 0xFF) | code >> (6 * trailing));
  for (int i = trailing - 1; i >= 0; --i) out += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
}

}  // namespace gpuprof
