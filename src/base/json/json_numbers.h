#pragma once

// Inline, since returning an optional from a call costs as much as reading the digits.

#include <cstring>

#include "base/text/text.h"

namespace gpuprof {

inline constexpr int64_t kLargestWhole = INT64_MAX / 1000 / 2;

/// Their value, if all eight bytes are digits. Each step joins neighbouring groups of them.
[[gnu::always_inline]] inline std::optional<int64_t> eight_digits(const char* text) {
  constexpr uint64_t kEachByte = 0x0101010101010101;
  uint64_t digits = 0;
  std::memcpy(&digits, text, sizeof digits);
  digits ^= '0' * kEachByte;
  if (((digits | (digits + 6 * kEachByte)) & 0xF0 * kEachByte) != 0) return std::nullopt;
  digits = (digits * 10 + (digits >> 8)) & 0x00FF00FF00FF00FF;
  digits = (digits * 100 + (digits >> 16)) & 0x0000FFFF0000FFFF;
  return static_cast<uint32_t>(digits * 10000 + (digits >> 32));
}

/// For a number with an exponent.
std::optional<int64_t> thousandths_of_real(std::string_view number);

/// A decimal number times 1000, exactly.
[[gnu::always_inline]] inline std::optional<int64_t> parse_thousandths(std::string_view number) {
  const char* const end = number.data() + number.size();
  const bool is_negative = number.starts_with('-');
  const char* at = number.data() + (is_negative ? 1 : 0);
  if (at == end || !is_digit(*at)) return std::nullopt;
  int64_t whole = 0;
  // A timestamp has 13 digits or more.
  if (const std::optional<int64_t> first = end - at >= 8 ? eight_digits(at) : std::nullopt)
    whole = *first, at += 8;
  for (; at != end && is_digit(*at) && whole <= kLargestWhole; ++at)
    whole = whole * 10 + (*at - '0');
  if (whole > kLargestWhole) return std::nullopt;
  int64_t ten_thousandths = 0;
  if (at != end && *at == '.') {
    ++at;
    for (const int64_t scale : {1000, 100, 10, 1}) {
      if (at != end && is_digit(*at)) ten_thousandths += (*at++ - '0') * scale;
    }
    while (at != end && is_digit(*at)) ++at;
  }
  if (at == end) return (is_negative ? -1 : 1) * (whole * 1000 + (ten_thousandths + 5) / 10);
  return thousandths_of_real(number);
}

}  // namespace gpuprof
