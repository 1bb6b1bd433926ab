#include "inject/cpython/line_table.h"

namespace gpuprof::cpython {
namespace {

/// Pairs of steps, in bytes and in lines, to the start of each line.
int64_t line_in_lnotab(std::string_view table, int64_t line, int64_t offset) {
  for (int64_t start = 0; table.size() >= 2; table.remove_prefix(2)) {
    start += static_cast<uint8_t>(table[0]);
    if (start > offset) break;
    line += static_cast<int8_t>(table[1]);
  }
  return line;
}

/// Pairs of a length in bytes and a step in lines.
int64_t line_in_linetable(std::string_view table, int64_t line, int64_t offset) {
  for (int64_t end = 0; table.size() >= 2; table.remove_prefix(2)) {
    const auto step = static_cast<int8_t>(table[1]);
    const bool has_line = step != INT8_MIN;
    if (has_line) line += step;
    end += static_cast<uint8_t>(table[0]);
    if (offset < end) return has_line ? line : 0;
  }
  return 0;
}

/// Six bits a byte, lowest first, with the sign in the lowest bit.
int64_t signed_varint(std::string_view bytes) {
  constexpr size_t kMostBytes = 6;
  int64_t value = 0;
  for (size_t i = 0; i < bytes.size() && i < kMostBytes; ++i) {
    value |= int64_t{bytes[i] & 0x3F} << (6 * i);
    if ((bytes[i] & 0x40) == 0) break;
  }
  return (value & 1) != 0 ? -(value >> 1) : value >> 1;
}

/// Only the first byte of an entry has its top bit set. It also holds a form and a length.
int64_t line_in_locations(std::string_view table, int64_t line, int64_t offset) {
  enum { kSameLine = 10, kNoColumns = 13, kLong = 14, kNoLocation = 15 };
  int64_t end = 0;
  for (size_t at = 0; at < table.size(); ++at) {
    const auto head = static_cast<uint8_t>(table[at]);
    if ((head & 0x80) == 0) continue;
    const int form = head >> 3 & 15;
    if (form == kNoColumns || form == kLong) {
      line += signed_varint(table.substr(at + 1));
    } else if (form > kSameLine && form < kNoColumns) {
      line += form - kSameLine;
    }
    end += 2 * ((head & 7) + 1);
    if (offset < end) return form != kNoLocation ? line : 0;
  }
  return 0;
}

}  // namespace

uint32_t line_at(int minor, std::string_view table, int64_t first_line, int64_t offset) {
  const int64_t line = offset < 0    ? first_line
                       : minor == 9  ? line_in_lnotab(table, first_line, offset)
                       : minor == 10 ? line_in_linetable(table, first_line, offset)
                                     : line_in_locations(table, first_line, offset);
  return line > 0 && line <= INT32_MAX ? static_cast<uint32_t>(line) : 0;
}

}  // namespace gpuprof::cpython
