#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/system/file.h"
#include "storage/sqlite/stored_value.h"

namespace gpuprof::storage {

inline constexpr size_t kPageSize = 4096;
using Page = std::array<uint8_t, kPageSize>;

/// Appends pages to a database whose first pages, the schema and the empty tables' roots, are
/// written last. Until then the file is no database, so a half-written trace cannot be mistaken for
/// one.
class PageWriter {
 public:
  explicit PageWriter(const File& file) : file_(file) {}

  /// `front` is the image of the empty database.
  void start(std::string front);

  uint32_t append(const Page& page);

  /// The number that the page after the next one will get.
  uint32_t second_next_number() const { return after(after(page_count_)); }

  void set_root(uint32_t number, const Page& page);
  void finish();

  /// Writes out what is buffered, so that another process can go on from here.
  void serialize(Archive& archive);

 private:
  static uint32_t after(uint32_t number);
  void flush();

  const File& file_;
  std::string front_;
  std::string buffer_;
  uint32_t page_count_ = 0;
};

/// Builds one table's b-tree from the bottom up, in constant memory.
class TableAppender {
 public:
  TableAppender(PageWriter& pages, uint32_t root) : pages_(&pages), root_(root) {}

  /// Takes integers, enums, doubles, text, optionals of those, and kNullValue. Columns left off the
  /// end are NULL.
  template <class... Values>
  void append(const Values&... values) {
    append_row(last_row_id_ + 1, std::array{StoredValue(values)...});
  }

  /// Ids must rise. A column declared INTEGER PRIMARY KEY shows the id, and is given as NULL.
  void append_row(int64_t row_id, std::span<const StoredValue> values);

  /// append() for the hottest rows, where inlining makes constant columns free.
  template <class... Values>
  [[gnu::always_inline]] void append_inline(const Values&... values) {
    place(last_row_id_ + 1, StoredValue(values)...);
  }

  int64_t last_row_id() const { return last_row_id_; }
  bool has_rows() const { return cell_count_ > 0; }
  void finish();

  void serialize(Archive& archive);

 private:
  struct Child {
    int64_t last_row_id;
    uint64_t page;
  };

  template <class... Stored>
  [[gnu::always_inline]] void place(int64_t row_id, const Stored... values) {
    const size_t header_size = 1 + (values.type_size() + ...);
    static_assert(sizeof...(values) <= 64, "the header's size must fit in one byte");
    const size_t size = header_size + (values.size() + ...);
    const bool fits = sqlite_format::local_size(size, kPageSize) == size;
    if (!fits) long_row_.resize(size + StoredValue::kOverrun);
    uint8_t* type = fits ? begin_cell(row_id, size, size) : long_row_.data();
    uint8_t* body = type + header_size;
    *type++ = static_cast<uint8_t>(header_size);
    (values.write(type, body), ...);
    if (!fits) append_long_row(row_id, size);
  }

  /// Where the `room` bytes of the row go.
  [[gnu::always_inline]] uint8_t* begin_cell(int64_t row_id, size_t row_size, size_t room) {
    const size_t cell_size =
        sqlite_format::varint_size(row_size) + sqlite_format::varint_size(row_id) + room;
    if (sqlite_format::kLeafHeaderSize + (cell_count_ + 1) * sizeof(uint16_t) + used_ + cell_size >
        kPageSize)
      append_leaf();
    uint8_t* cell = &cells_[used_];
    cell_offsets_[cell_count_++] = static_cast<uint16_t>(used_);
    used_ += cell_size;
    last_row_id_ = row_id;
    return sqlite_format::write_varint(sqlite_format::write_varint(cell, row_size), row_id);
  }

  void append_long_row(int64_t row_id, size_t size);
  void append_leaf();
  uint32_t write_overflow(const uint8_t* data, size_t size);
  Page leaf_page() const;
  void add_child(size_t level, Child child);
  void promote(size_t level, size_t count);
  static Page interior_page(const Child* children, size_t count);

  PageWriter* pages_;
  uint32_t root_;
  /// The leaf being filled. A page has its cells at its end, and they are moved there when it is
  /// full. A cell takes at least six bytes with its offset.
  std::array<uint8_t, kPageSize + StoredValue::kOverrun> cells_{};
  std::array<uint16_t, kPageSize / 6> cell_offsets_{};
  size_t cell_count_ = 0;
  size_t used_ = 0;
  std::vector<uint8_t> long_row_;
  int64_t last_row_id_ = 0;
  /// The pages that have no parent yet, by height.
  std::vector<std::vector<Child>> levels_;
};

}  // namespace gpuprof::storage
