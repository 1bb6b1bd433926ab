#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <string_view>
#include <vector>

#include "storage/sqlite/file_format.h"
#include "storage/sqlite/page_reader.h"

namespace gpuprof::storage {

/// One column of a scan. It shows the current row's value.
class ColumnCursor {
 public:
  static constexpr std::array<uint8_t, sizeof(int64_t)> kNoData{};
  struct Slot {
    uint64_t type = sqlite_format::kNull;
    /// Eight bytes can always be read here.
    const uint8_t* data = kNoData.data();
  };

  explicit ColumnCursor(const Slot& slot) : slot_(&slot) {}

  bool is_null() const { return slot_->type == sqlite_format::kNull; }

  bool is_text() const { return slot_->type >= sqlite_format::kFirstBlob; }

  /// `fallback` stands in for NULL, and for text that spells no number.
  int64_t integer(int64_t fallback = 0) const {
    const uint64_t type = slot_->type;
    if (type >= kForms.size() || type == sqlite_format::kReal) [[unlikely]]
      return converted().value_or(fallback);
    // Without a branch, since a column's widths vary from row to row.
    const Form& form = kForms[type];
    const int64_t stored =
        static_cast<int64_t>(sqlite_format::read64(slot_->data)) >> form.shift & form.mask;
    return type == sqlite_format::kNull ? fallback : stored | form.constant;
  }

  /// True for what is neither NULL nor a number, even to SQL's arithmetic.
  bool is_no_number() const { return slot_->type >= kForms.size() && !converted(); }

  uint32_t u32(uint32_t fallback = 0) const { return static_cast<uint32_t>(integer(fallback)); }
  std::optional<int64_t> optional() const {
    return is_null() ? std::nullopt : std::optional(integer());
  }

  double real() const;

  /// Text or a blob, valid until the next row; otherwise empty.
  std::string_view text() const {
    if (slot_->type < sqlite_format::kFirstBlob) return {};
    return {reinterpret_cast<const char*>(slot_->data), sqlite_format::value_size(slot_->type)};
  }

  /// Any value as text.
  std::string string() const;

 private:
  /// How to make an integer of the eight bytes at a value, by its serial type.
  struct Form {
    int8_t shift;
    int8_t mask;
    int8_t constant;
  };
  static constexpr std::array<Form, 10> kForms = {{{0, 0, 0},
                                                   {56, -1, 0},
                                                   {48, -1, 0},
                                                   {40, -1, 0},
                                                   {32, -1, 0},
                                                   {16, -1, 0},
                                                   {0, -1, 0},
                                                   {0, 0, 0},
                                                   {0, 0, 0},
                                                   {0, 0, 1}}};

  /// A real number or a text as an integer.
  std::optional<int64_t> converted() const;

  const Slot* slot_;
};

/// Reads a whole table. Tables and columns come and go between versions of a format, so a missing
/// table has no rows and a missing column is NULL.
///
///   TableScan scan(file, "StringIds");
///   const ColumnCursor value = scan["value"];
///   while (scan.next()) use(value.text());
class TableScan : Pinned {
 public:
  TableScan(const SqliteFile& file, std::string_view table) : TableScan(file, file.layout(table)) {}
  TableScan(const SqliteFile& file, std::optional<TableLayout> layout);

  /// Ask for every field before the first row.
  ColumnCursor operator[](std::string_view column);

  auto columns(auto... names) { return std::array{(*this)[names]...}; }

  /// Like [], but a table that exists must have this column.
  ColumnCursor required(std::string_view column);

  /// Goes on with the rows of these leaves alone. Only for a layout that has a root page.
  void seek(std::span<const TreePage> leaves) { pages_->seek(leaves); }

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

  std::vector<ColumnCursor::Slot> slots_;
  /// The columns that the slots stand for when reading through SQL.
  std::vector<size_t> selected_;
  size_t slots_in_use_ = 0;
  ColumnCursor::Slot missing_;
  int64_t row_id_ = 0;
  std::array<uint8_t, sizeof(int64_t)> row_id_bytes_{};
  ColumnCursor::Slot row_id_slot_{sqlite_format::kWidestInteger, row_id_bytes_.data()};
};

}  // namespace gpuprof::storage
