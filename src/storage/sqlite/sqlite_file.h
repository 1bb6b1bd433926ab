#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/pinned.h"
#include "base/system/file.h"
#include "storage/sqlite/database.h"

namespace gpuprof::storage {

struct TableLayout {
  std::string name;
  /// The CREATE statement.
  std::string sql;
  /// Zero if the table must be read through SQL.
  uint32_t root_page = 0;
  /// False for a view, and for a table WITHOUT ROWID.
  bool has_row_ids = false;
  /// In lower case, as SQL ignores case.
  std::vector<std::string> columns = {};
  /// The name and type of each, as they were declared.
  std::vector<std::pair<std::string, std::string>> declared = {};
  /// The column declared INTEGER PRIMARY KEY, which is stored as the row's id.
  std::optional<size_t> id_column = {};
};

/// A database opened for scanning, by several threads at once. It is never changed.
class SqliteFile : Pinned {
 public:
  explicit SqliteFile(const std::string& path);

  const std::string& path() const { return file_.name(); }
  bool has_table(std::string_view name) const;
  std::optional<TableLayout> layout(std::string_view name) const;

  /// Before each scan through SQL. A view could run for ever, so a scan that takes far more steps
  /// than the file has bytes is stopped.
  void renew_allowance() const;

  const File& file() const { return file_; }
  const Database& database() const { return database_; }
  size_t page_size() const { return page_size_; }
  size_t usable_page_size() const { return usable_page_size_; }
  uint64_t page_count() const { return page_count_; }

 private:
  void read_header();

  File file_;
  Database database_;
  size_t page_size_ = 0;
  size_t usable_page_size_ = 0;
  uint64_t page_count_ = 0;
  bool pages_are_current_ = false;
  mutable std::atomic<int64_t> steps_left_ = INT64_MAX;
  /// Without their columns.
  std::map<std::string, TableLayout> tables_;
};

}  // namespace gpuprof::storage
