#include "base/json/json_cursor.h"

#include <charconv>
#include <cmath>
#include <cstring>

#include "base/json/json_numbers.h"
#include "base/text/text.h"

namespace gpuprof {
namespace {

/// Takes "\uXXXX" off the front.
std::optional<char32_t> take_code_unit(std::string_view& text) {
  constexpr size_t kSize = 6;
  uint16_t unit = 0;
  if (!text.starts_with("\\u") || text.size() < kSize ||
      std::from_chars(&text[2], text.data() + kSize, unit, 16).ptr != text.data() + kSize) {
    return std::nullopt;
  }
  text.remove_prefix(kSize);
  return unit;
}

}  // namespace

std::string_view JsonCursor::rest_of_any_string() {
  const char* const start = at_;
  while (true) {
    const auto* quote = static_cast<const char*>(std::memchr(at_, '"', end_ - at_));
    if (quote == nullptr) throw Incomplete{};
    at_ = quote + 1;
    const char* escapes = quote;
    while (escapes != start && escapes[-1] == '\\') --escapes;
    if ((quote - escapes) % 2 == 0) return {start, static_cast<size_t>(quote - start)};
  }
}

std::string_view JsonCursor::rest_of_word(const char* start) {
  const auto is_in_word = [](char c) {
    return is_digit(c) || c == '.' || c == '-' || c == '+' || is_letter(c);
  };
  while (at_ != end_ && is_in_word(*at_)) ++at_;
  if (at_ == end_) throw Incomplete{};
  if (at_ == start) throw Malformed{"unexpected character"};
  return {start, static_cast<size_t>(at_ - start)};
}

void JsonCursor::skip_value(int depth) {
  static_assert(kMaxDepth == 64, "the message states it");
  if (depth > kMaxDepth) throw Malformed{"values nested more than 64 deep, which is the limit"};
  if (peek() == '{') return members([&](std::string_view /*key*/) { skip_value(depth + 1); });
  if (peek() == '[') return elements([&] { skip_value(depth + 1); });
  scalar();
}

std::string_view unescape_json(std::string_view raw, std::string& scratch) {
  if (!contains(raw, "\\")) return raw;
  scratch.clear();
  while (!raw.empty()) {
    if (std::optional<char32_t> code = take_code_unit(raw)) {
      std::string_view after = raw;
      const std::optional<char32_t> low =
          *code >> 10 == 0xD800 >> 10 ? take_code_unit(after) : std::nullopt;
      if (low && *low >> 10 == 0xDC00 >> 10) {
        code = 0x10000 + ((*code & 0x3FF) << 10 | (*low & 0x3FF));
        raw = after;
      }
      append_utf8(scratch, *code);
      continue;
    }
    // An unknown escape stays as it is: PyTorch writes Windows paths without escaping them.
    const size_t known = raw[0] == '\\' && raw.size() > 1
                             ? std::string_view("\"\\/bfnrt").find(raw[1])
                             : std::string_view::npos;
    scratch += known == std::string_view::npos ? raw[0] : "\"\\/\b\f\n\r\t"[known];
    raw.remove_prefix(known == std::string_view::npos ? 1 : 2);
  }
  return scratch;
}

std::optional<int64_t> thousandths_of_real(std::string_view number) {
  double value = 0;
  const auto parsed = std::from_chars(number.data(), number.data() + number.size(), value);
  if (parsed.ec != std::errc() || parsed.ptr != number.data() + number.size() ||
      !(std::abs(value) < static_cast<double>(kLargestWhole)))
    return std::nullopt;
  return std::llround(value * 1000);
}

}  // namespace gpuprof
