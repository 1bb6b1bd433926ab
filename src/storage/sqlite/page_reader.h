#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "storage/sqlite/sqlite_file.h"

namespace gpuprof::storage {

/// Walks the rows of one table's b-tree in order of id. It trusts nothing in the file.
class PageReader {
 public:
  /// This many bytes past the end of a row may be loaded, and must be ignored.
  static constexpr size_t kSlack = 32;

  PageReader(const SqliteFile& file, const TableLayout& table);

  /// The table's leaves, in order. Call it in place of next().
  std::vector<uint32_t> find_leaves();
  /// Goes on with these leaves alone.
  void seek(std::span<const uint32_t> leaves) {
    pending_.assign(leaves.rbegin(), leaves.rend());
    cell_ = cell_count_ = 0;
  }

  /// False after the last row.
  bool next();

  std::span<const uint8_t> record() const { return record_; }
  int64_t row_id() const { return row_id_; }

  [[noreturn]] void fail_damaged() const;

 private:
  bool next_leaf();
  bool visit_next_page();
  const uint8_t* fetch(uint32_t number);
  void read_pages(uint32_t first, size_t count, uint8_t* into);
  void gather_overflow(const uint8_t* local, size_t local_size, uint64_t size);

  const SqliteFile& file_;
  std::string table_name_;
  size_t usable_size_;
  /// Pages still to visit, the next one last.
  std::vector<uint32_t> pending_;
  /// Runs out if the pages form a loop.
  uint64_t visits_left_;

  std::vector<uint8_t> batch_;
  uint32_t batch_first_ = 0;
  size_t batch_count_ = 0;

  const uint8_t* leaf_ = nullptr;
  size_t cell_ = 0;
  size_t cell_count_ = 0;

  std::vector<uint8_t> long_record_;
  std::span<const uint8_t> record_;
  int64_t row_id_ = 0;
};

}  // namespace gpuprof::storage
