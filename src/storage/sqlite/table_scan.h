#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <string_view>
#include <vector>

#include "storage/sqlite/file_format.h"
#include "storage/sqlite/page_reader.h"
#include "storage/sqlite/sqlite_file.h"

namespace gpuprof::storage {

/// One column of a scan. It shows the current row's value.
class Field {
 public:
  struct Slot {
    uint64_t type = sqlite_format::kNull;
    const uint8_t* data = nullptr;
  };

  explicit Field(const Slot& slot) : slot_(&slot) {}

  bool is_null() const { return slot_->type == sqlite_format::kNull; }

  /// `fallback` stands in for NULL and text.
  int64_t integer(int64_t fallback = 0) const {
    const uint64_t type = slot_->type;
    if (type - 1 < sqlite_format::kReal - 1) {
      const auto word = static_cast<int64_t>(sqlite_format::read64(slot_->data));
      return word >> (64 - 8 * sqlite_format::value_size(type));
    }
    if (type == sqlite_format::kZero || type == sqlite_format::kOne)
      return static_cast<int64_t>(type - sqlite_format::kZero);
    if (type == sqlite_format::kReal && std::abs(real()) < 9e18)
      return static_cast<int64_t>(real());
    return fallback;
  }

  uint32_t u32(uint32_t fallback = 0) const { return static_cast<uint32_t>(integer(fallback)); }
  std::optional<int64_t> optional() const {
    return is_null() ? std::nullopt : std::optional(integer());
  }

  double real() const {
    if (slot_->type != sqlite_format::kReal) return static_cast<double>(integer());
    return std::bit_cast<double>(sqlite_format::read64(slot_->data));
  }

  /// Text or a blob, valid until the next row; otherwise empty.
  std::string_view text() const {
    if (slot_->type < sqlite_format::kFirstBlob) return {};
    return {reinterpret_cast<const char*>(slot_->data), sqlite_format::value_size(slot_->type)};
  }

  std::string string() const { return std::string(text()); }

 private:
  const Slot* slot_;
};

/// Reads a whole table. Tables and columns come and go between versions of a format, so a missing
/// table has no rows and a missing column is NULL.
///
///   TableScan scan(file, "StringIds");
///   const Field value = scan["value"];
///   while (scan.next()) use(value.text());
class TableScan {
 public:
  TableScan(const SqliteFile& file, std::string_view table);
  TableScan(const TableScan&) = delete;
  TableScan& operator=(const TableScan&) = delete;

  /// Ask for every field before the first row.
  Field operator[](std::string_view column);

  /// Like [], but a table that exists must have this column.
  Field required(std::string_view column);

  bool next();
  int64_t row_id() const { return row_id_; }

 private:
  std::optional<size_t> position_of(std::string_view column) const;
  bool next_through_sql();
  bool split(std::span<const uint8_t> record);

  const SqliteFile& file_;
  std::optional<TableLayout> layout_;
  std::optional<PageReader> pages_;
  std::optional<Statement> statement_;
  /// The numbers of a row that came through SQL, as a page would have them.
  std::vector<std::array<uint8_t, sizeof(int64_t)>> numbers_;

  std::vector<Field::Slot> slots_;
  /// The columns that the slots stand for when reading through SQL.
  std::vector<size_t> selected_;
  size_t slots_in_use_ = 0;
  Field::Slot missing_;
  int64_t row_id_ = 0;
  std::array<uint8_t, sizeof(int64_t)> row_id_bytes_{};
  Field::Slot row_id_slot_{sqlite_format::kWidestInteger, row_id_bytes_.data()};
};

}  // namespace gpuprof::storage
