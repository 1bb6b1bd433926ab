#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

#include "store/file_format.h"

namespace gpuprof {

inline constexpr std::nullopt_t kNullValue = std::nullopt;

/// Builds one row in SQLite's record format.
class RowEncoder {
 public:
  static constexpr size_t kMaxColumns = 48;

  /// Takes integers, enums, doubles, text, optionals of those, and kNullValue.
  template <class... Values>
  void encode(const Values&... values) {
    static_assert(sizeof...(values) <= kMaxColumns);
    Cursor cursor = begin((room_for(values) + ... + 0));
    (cursor.put(values), ...);
    end(cursor);
  }

  /// Writes values one by one, for rows whose shape is known only at run time.
  struct Cursor {
    uint8_t* type;
    uint8_t* body;

    void put(std::nullopt_t) { *type++ = sqlite_format::kNull; }

    void put(std::string_view text) {
      type = sqlite_format::write_varint(type, sqlite_format::kFirstText + 2 * text.size());
      body += text.copy(reinterpret_cast<char*>(body), text.size());
    }

    void put(double value) {
      if (std::isnan(value)) return put(kNullValue);
      *type++ = sqlite_format::kReal;
      sqlite_format::write64(body, std::bit_cast<uint64_t>(value));
      body += sizeof value;
    }

    template <class T>
    requires std::is_integral_v<T> || std::is_enum_v<T>
    void put(T number) {
      const auto value = static_cast<uint64_t>(number);
      if (value <= 1) {
        *type++ = static_cast<uint8_t>(sqlite_format::kZero + value);
        return;
      }
      const uint64_t magnitude = static_cast<int64_t>(value) < 0 ? ~value : value;
      const uint64_t serial_type = 0x66554321U >> (std::bit_width(magnitude) / 8 * 4) & 0xF;
      const size_t size = sqlite_format::value_size(serial_type);
      *type++ = static_cast<uint8_t>(serial_type);
      sqlite_format::write64(body, value << (64 - 8 * size));
      body += size;
    }

    template <class T>
    void put(const std::optional<T>& value) {
      value ? put(*value) : put(kNullValue);
    }
  };

  /// `room` is the most bytes that the values can take.
  Cursor begin(size_t room) {
    // Integers are stored, and later loaded, eight bytes at a time.
    const size_t needed = kHeaderRoom + room + sizeof(uint64_t);
    if (buffer_.size() < needed) buffer_.resize(2 * needed);
    return {types_.data(), buffer_.data() + kHeaderRoom};
  }

  void end(Cursor cursor) {
    // SQLite reads columns that a row lacks as NULL. A varint never ends in a continuation byte.
    while (cursor.type > types_.data() + 1 && cursor.type[-1] == sqlite_format::kNull &&
           cursor.type[-2] < 0x80) {
      --cursor.type;
    }
    const size_t types_size = cursor.type - types_.data();
    const size_t header_size = types_size + (types_size < 0x7F ? 1 : 2);
    start_ = buffer_.data() + kHeaderRoom - header_size;
    std::memcpy(sqlite_format::write_varint(start_, header_size), types_.data(), types_size);
    size_ = cursor.body - start_;
  }

  const uint8_t* data() const { return start_; }
  size_t size() const { return size_; }

 private:
  static constexpr size_t kHeaderRoom = kMaxColumns * 5 + 2;

  template <class T>
  static size_t room_for(const T& value) {
    if constexpr (std::is_convertible_v<T, std::string_view>) {
      return std::string_view(value).size();
    } else if constexpr (requires { value.has_value(); }) {
      return value ? room_for(*value) : 0;
    } else {
      return sizeof(uint64_t);
    }
  }

  std::array<uint8_t, kHeaderRoom> types_{};
  std::vector<uint8_t> buffer_;
  uint8_t* start_ = nullptr;
  size_t size_ = 0;
};

}  // namespace gpuprof
