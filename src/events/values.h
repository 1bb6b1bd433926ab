#pragma once

// An event as one number for each field, which is how all that is written once for every kind
// sees it. A real number is its bits.

#include <bit>
#include <cstring>

#include "events/kind.h"

namespace gpuprof {

/// So that a set of a kind's fields fits in a word.
inline constexpr size_t kMostFields = 63;

[[gnu::always_inline]] inline int64_t get_member(const void* event, const Field& field) {
  const auto read = [&](auto value) {
    std::memcpy(&value, static_cast<const char*>(event) + field.offset, sizeof value);
    return static_cast<int64_t>(value);
  };
  switch (field.size) {
    case 0: return field.blank;
    case 1: return field.is_signed ? read(int8_t{}) : read(uint8_t{});
    case 4: return field.is_signed ? read(int32_t{}) : read(uint32_t{});
    default: return read(int64_t{});
  }
}

[[gnu::always_inline]] inline void set_member(void* event, const Field& field, int64_t value) {
  static_assert(std::endian::native == std::endian::little);
  char* member = static_cast<char*>(event) + field.offset;
  if (field.size == 1) std::memcpy(member, &value, 1);
  if (field.size == 4) std::memcpy(member, &value, 4);
  if (field.size == 8) std::memcpy(member, &value, 8);
}

}  // namespace gpuprof
