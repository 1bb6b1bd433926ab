#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/file.h"
#include "store/row_encoder.h"

namespace gpuprof {

inline constexpr size_t kPageSize = 4096;
using Page = std::array<uint8_t, kPageSize>;

/// Appends pages to a database whose first pages, the schema and the empty tables' roots, are
/// written last. Until then the file is no database, so a half-written trace cannot be mistaken for
/// one.
class PageWriter {
 public:
  /// `front` is the image of the empty database.
  PageWriter(const File& file, std::string front);

  uint32_t append(const Page& page);

  /// The number that the page after the next one will get.
  uint32_t second_next_number() const { return after(after(page_count_)); }

  void set_root(uint32_t number, const Page& page);
  void finish();

  /// Writes out what is buffered; restore() then goes on from here in another process.
  void save(ByteWriter& out);
  void restore(ByteReader& in);

 private:
  static uint32_t after(uint32_t number);
  void flush();

  const File& file_;
  std::string front_;
  std::string buffer_;
  uint32_t page_count_;
};

/// Builds one table's b-tree from the bottom up, in constant memory.
class TableAppender {
 public:
  TableAppender(PageWriter& pages, uint32_t root) : pages_(&pages), root_(root) {}

  template <class... Values>
  void append(const Values&... values) {
    append_with_id(last_row_id_ + 1, values...);
  }

  /// Ids must rise. A column declared INTEGER PRIMARY KEY shows the id, and is given as NULL.
  template <class... Values>
  void append_with_id(int64_t row_id, const Values&... values) {
    encoder_.encode(values...);
    append_encoded(row_id);
  }

  int64_t last_row_id() const { return last_row_id_; }
  void finish();

  void save(ByteWriter& out) const;
  void restore(ByteReader& in);

 private:
  struct Child {
    int64_t last_row_id;
    uint64_t page;
  };

  void append_encoded(int64_t row_id);
  uint32_t write_overflow(const uint8_t* data, size_t size);
  const Page& sealed_leaf();
  void add_child(size_t level, Child child);
  void promote(size_t level, size_t count);
  static Page interior_page(const Child* children, size_t count);

  PageWriter* pages_;
  uint32_t root_;
  RowEncoder encoder_;
  Page leaf_{};
  size_t cell_count_ = 0;
  size_t content_start_ = kPageSize;
  int64_t last_row_id_ = 0;
  /// The pages that have no parent yet, by height.
  std::vector<std::vector<Child>> levels_;
};

}  // namespace gpuprof
