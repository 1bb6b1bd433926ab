#include "base/text/utf8.h"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace gpuprof {
namespace {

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

}  // namespace

std::string decode_text(std::string bytes) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  if (!is_utf16(bytes))
    return std::move(bytes.erase(0, bytes.starts_with(kMark) ? kMark.size() : 0));
  iconv_t converter = iconv_open("UTF-8//IGNORE", "UTF-16");
  check_call(reinterpret_cast<intptr_t>(converter) != -1, "read", "UTF-16");
  std::string text(bytes.size() * 3 / 2, '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  text.resize(text.size() - out_left);
  return text;
}

char32_t decode_utf8(std::string_view sequence) {
  const auto lead = static_cast<uint8_t>(sequence[0]);
  if (sequence.size() == 1) return lead;
  char32_t code = lead & (0xFFU >> (sequence.size() + 1));
  for (const char byte : sequence.substr(1)) code = code << 6 | (byte & 0x3FU);
  return code;
}

bool drives_terminal(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x202A && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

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

}  // namespace gpuprof
