#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "storage/sqlite/sqlite_file.h"

namespace gpuprof::storage {

/// A page of a b-tree, and the ids that its parents allow its rows.
struct TreePage {
  uint32_t number = 0;
  int64_t after = INT64_MIN;
  int64_t last = INT64_MAX;
};

/// Walks the rows of one table's b-tree in order of id. It trusts nothing in the file: as SQLite's
/// integrity check does, it wants ids in order and every byte of a page accounted for.
class PageReader {
 public:
  /// This many bytes past the end of a row may be loaded, and must be ignored.
  static constexpr size_t kSlack = 32;

  PageReader(const SqliteFile& file, const TableLayout& table);

  /// The table's leaves, in order. Call it in place of next().
  std::vector<TreePage> find_leaves();
  /// Goes on with these leaves alone.
  void seek(std::span<const TreePage> leaves) {
    pending_.assign(leaves.rbegin(), leaves.rend());
    cell_ = cell_count_ = 0;
  }

  /// False after the last row.
  bool next();

  std::span<const uint8_t> record() const { return record_; }
  int64_t row_id() const { return row_id_; }

  [[noreturn]] void fail_damaged(std::string_view fault = "a page cannot be read") const;

 private:
  bool next_leaf();
  bool visit_next_page();
  void visit_interior(const uint8_t* page, TreePage place, size_t count);
  size_t bytes_in_cells(const uint8_t* page) const;
  const uint8_t* fetch(uint32_t number);
  void read_pages(uint32_t first, size_t count, uint8_t* into);
  void gather_overflow(const uint8_t* local, size_t local_size, uint64_t size);

  const SqliteFile& file_;
  std::string table_name_;
  size_t usable_size_;
  /// Pages still to visit, the next one last.
  std::vector<TreePage> pending_;
  /// Runs out if the pages form a loop.
  uint64_t visits_left_;

  std::vector<uint8_t> batch_;
  uint32_t batch_first_ = 0;
  size_t batch_count_ = 0;

  const uint8_t* leaf_ = nullptr;
  size_t cell_ = 0;
  size_t cell_count_ = 0;
  /// Of the leaf's bytes in cells, those that are not yet met.
  size_t bytes_left_ = 0;
  int64_t last_id_ = 0;

  std::vector<uint8_t> long_record_;
  std::span<const uint8_t> record_;
  int64_t row_id_ = 0;
};

}  // namespace gpuprof::storage
