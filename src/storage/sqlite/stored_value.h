#pragma once

#include <cmath>
#include <optional>
#include <string_view>
#include <type_traits>

#include "storage/sqlite/file_format.h"

namespace gpuprof::storage {

inline constexpr std::nullopt_t kNullValue = std::nullopt;

/// A value as SQLite's record format has it. All inline, so that a row's constant columns cost
/// nothing.
class StoredValue {
 public:
  /// write() may store this many bytes past the value's end.
  static constexpr size_t kOverrun = sizeof(uint64_t);

  explicit StoredValue(std::nullopt_t /*null*/ = kNullValue) {}

  explicit StoredValue(std::string_view text)
      : type_(sqlite_format::kFirstText + 2 * text.size()),
        size_(text.size()),
        text_(text.data()) {}

  static StoredValue blob(std::string_view bytes) {
    StoredValue value(bytes);
    value.type_ = sqlite_format::kFirstBlob + 2 * bytes.size();
    return value;
  }

  explicit StoredValue(double value) {
    if (std::isnan(value)) return;
    type_ = sqlite_format::kReal;
    size_ = sizeof value;
    bits_ = std::bit_cast<uint64_t>(value);
  }

  template <class T>
  requires std::is_integral_v<T> || std::is_enum_v<T>
  [[gnu::always_inline]] explicit StoredValue(T number) {
    const auto value = static_cast<uint64_t>(number);
    if (value <= 1) {
      type_ = sqlite_format::kZero + value;
      return;
    }
    // A table in each constant, with a digit for each count of whole bytes in the magnitude.
    const uint64_t magnitude = static_cast<int64_t>(value) < 0 ? ~value : value;
    const unsigned digit = std::bit_width(magnitude) / 8 * 4;
    type_ = 0x66554321U >> digit & 0xF;
    size_ = 0x88664321U >> digit & 0xF;
    bits_ = value << (64 - 8 * size_);
  }

  template <class T>
  [[gnu::always_inline]] explicit StoredValue(const std::optional<T>& value)
      : StoredValue(value ? StoredValue(*value) : StoredValue(kNullValue)) {}

  size_t type_size() const { return text_ == nullptr ? 1 : sqlite_format::varint_size(type_); }
  bool is_null() const { return type_ == sqlite_format::kNull; }
  size_t size() const { return size_; }

  /// Moves both cursors on.
  [[gnu::always_inline]] void write(uint8_t*& type, uint8_t*& body) const {
    if (text_ != nullptr) {
      type = sqlite_format::write_varint(type, type_);
      std::memcpy(body, text_, size_);
    } else {
      *type++ = static_cast<uint8_t>(type_);
      if (size_ != 0) sqlite_format::write64(body, bits_);
    }
    body += size_;
  }

 private:
  uint64_t type_ = sqlite_format::kNull;
  size_t size_ = 0;
  uint64_t bits_ = 0;
  const char* text_ = nullptr;
};

}  // namespace gpuprof::storage
