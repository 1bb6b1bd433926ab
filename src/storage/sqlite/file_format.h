#pragma once

// The parts of https://sqlite.org/fileformat2.html that bulk reading and writing need. Event tables
// are only ever appended to or scanned whole, and doing that page by page is about ten times faster
// than going through SQL statements. SQLite itself does everything else.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace gpuprof::storage::sqlite_format {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::string_view kMagic{"SQLite format 3\0", 16};
inline constexpr size_t kFileHeaderSize = 100;
inline constexpr size_t kPageSizeOffset = 16;
inline constexpr size_t kReservedBytesOffset = 20;
inline constexpr size_t kChangeCounterOffset = 24;
inline constexpr size_t kPageCountOffset = 28;
inline constexpr size_t kTextEncodingOffset = 56;
inline constexpr size_t kValidForOffset = 92;
/// The page that holds this byte is kept for file locks.
inline constexpr uint64_t kLockByteOffset = uint64_t{1} << 30;

inline constexpr uint8_t kInteriorPage = 0x05;
inline constexpr uint8_t kLeafPage = 0x0D;
inline constexpr size_t kInteriorHeaderSize = 12;
inline constexpr size_t kLeafHeaderSize = 8;
inline constexpr size_t kSmallestCell = 4;
inline constexpr size_t kFirstFreeBlockOffset = 1;
inline constexpr size_t kCellCountOffset = 3;
inline constexpr size_t kContentStartOffset = 5;
inline constexpr size_t kFragmentsOffset = 7;
inline constexpr size_t kRightChildOffset = 8;

// Serial types: 1 to 6 are integers of 1, 2, 3, 4, 6 and 8 bytes.
inline constexpr uint64_t kNull = 0;
inline constexpr uint64_t kWidestInteger = 6;
inline constexpr uint64_t kReal = 7;
inline constexpr uint64_t kZero = 8;  // The next type is the integer 1.
inline constexpr uint64_t kFirstBlob = 12;
inline constexpr uint64_t kFirstText = 13;
inline constexpr size_t kMaxVarintSize = 9;

constexpr size_t value_size(uint64_t serial_type) {
  return serial_type >= kFirstBlob ? (serial_type - kFirstBlob) / 2
                                   : 0x88643210ULL >> (serial_type * 4) & 0xF;
}

inline uint32_t read16(const uint8_t* at) { return at[0] << 8 | at[1]; }
inline uint32_t read32(const uint8_t* at) { return read16(at) << 16 | read16(at + 2); }

inline uint64_t read64(const uint8_t* at) {
  uint64_t word = 0;
  std::memcpy(&word, at, sizeof word);
  return __builtin_bswap64(word);
}

inline void write16(uint8_t* at, size_t value) {
  at[0] = static_cast<uint8_t>(value >> 8);
  at[1] = static_cast<uint8_t>(value);
}

inline void write32(uint8_t* at, uint32_t value) {
  write16(at, value >> 16);
  write16(at + 2, value);
}

inline void write64(uint8_t* at, uint64_t value) {
  value = __builtin_bswap64(value);
  std::memcpy(at, &value, sizeof value);
}

inline uint64_t read_varint(const uint8_t*& at) {
  if (*at < 0x80) return *at++;
  uint64_t value = 0;
  for (size_t i = 1; i < kMaxVarintSize; ++i) {
    value = value << 7 | (*at & 0x7F);
    if (*at++ < 0x80) return value;
  }
  return value << 8 | *at++;
}

// Sizes and row ids stay below 2^56, so the nine-byte form is never written.
inline size_t varint_size(uint64_t value) { return (std::bit_width(value | 1) + 6) / 7; }

inline uint8_t* write_varint(uint8_t* at, uint64_t value) {
  for (size_t rest = varint_size(value) - 1; rest > 0; --rest)
    *at++ = static_cast<uint8_t>(0x80 | value >> (7 * rest));
  *at++ = value & 0x7F;
  return at;
}

/// How much of a row stays on its leaf; the rest goes to overflow pages.
inline size_t local_size(size_t row_size, size_t usable_page_size) {
  const size_t most = usable_page_size - 35;
  if (row_size <= most) return row_size;
  const size_t least = (usable_page_size - 12) * 32 / 255 - 23;
  const size_t preferred = least + (row_size - least) % (usable_page_size - 4);
  return preferred <= most ? preferred : least;
}

}  // namespace gpuprof::storage::sqlite_format
