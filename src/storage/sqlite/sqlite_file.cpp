#include "storage/sqlite/sqlite_file.h"

#include <fcntl.h>
#include <sqlite3.h>

#include <array>

#include "base/error.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "storage/sqlite/file_format.h"

namespace gpuprof::storage {

SqliteFile::SqliteFile(const std::string& path)
    : file_(File::open(path, O_RDONLY)), database_(Database::open_for_reading(path)) {
  read_header();
  Statement tables = database_.prepare(
      "SELECT name, rootpage, sql FROM sqlite_master WHERE type IN ('table', 'view')");
  while (tables.step()) {
    const auto root = static_cast<uint32_t>(tables.integer(1));
    const bool has_row_ids = root != 0 && !contains(to_lower(tables.text(2)), "rowid");
    tables_[to_lower(tables.text(0))] = {std::string(tables.text(0)), std::string(tables.text(2)),
                                         pages_are_current_ && has_row_ids ? root : 0, has_row_ids};
  }
  static constexpr int kStepsBetweenLooks = 10'000;
  const auto is_spent = [](void* steps_left) -> int {
    return (*static_cast<std::atomic<int64_t>*>(steps_left) -= kStepsBetweenLooks) < 0 ? 1 : 0;
  };
  sqlite3_progress_handler(database_.handle(), kStepsBetweenLooks, is_spent, &steps_left_);
}

void SqliteFile::renew_allowance() const {
  constexpr int64_t kLeastSteps = 10'000'000;
  constexpr int64_t kStepsPerByte = 20;
  steps_left_ = kLeastSteps;
  // With a pending log, the file's own size is not all.
  Statement pages = database_.prepare("PRAGMA page_count");
  pages.step();
  steps_left_ += kStepsPerByte * pages.integer(0) * static_cast<int64_t>(page_size_);
}

void SqliteFile::read_header() {
  namespace format = sqlite_format;
  std::array<uint8_t, format::kFileHeaderSize> header{};
  if (file_.read_at(header.data(), header.size(), 0) < header.size()) {
    fail("{} is cut off within its header; copy or record it again", path());
  }
  const uint32_t stated_size = format::read16(&header[format::kPageSizeOffset]);
  page_size_ = stated_size == 1 ? 65536 : stated_size;
  usable_page_size_ = page_size_ - header[format::kReservedBytesOffset];
  if (page_size_ < 512 || !std::has_single_bit(page_size_) || usable_page_size_ < 480) {
    fail("{} is damaged: its page size is impossible; copy or record it again", path());
  }
  page_count_ = file_.size() / page_size_;

  const bool pending = Database::has_pending_changes(path());
  const bool count_is_valid = format::read32(&header[format::kChangeCounterOffset]) ==
                              format::read32(&header[format::kValidForOffset]);
  const uint64_t stated_count = format::read32(&header[format::kPageCountOffset]);
  if (!pending && count_is_valid && stated_count > page_count_) {
    fail("{} is cut off: it has {} of {} bytes; copy or record it again", path(),
         with_separators(static_cast<int64_t>(file_.size())),
         with_separators(static_cast<int64_t>(stated_count * page_size_)));
  }
  const bool is_utf8 = format::read32(&header[format::kTextEncodingOffset]) == 1;
  pages_are_current_ = is_utf8 && !pending;
}

bool SqliteFile::has_table(std::string_view name) const { return tables_.contains(to_lower(name)); }

std::optional<TableLayout> SqliteFile::layout(std::string_view name) const {
  if (!has_table(name)) return std::nullopt;
  TableLayout layout = tables_.at(to_lower(name));

  enum { kName = 1, kType = 2, kDefault = 4, kKeyPosition = 5, kHidden = 6 };
  Statement columns =
      database_.prepare(fmt::format("PRAGMA main.table_xinfo({})", quote_identifier(layout.name)));
  int key_columns = 0;
  while (columns.step()) {
    if (columns.integer(kKeyPosition) > 0) {
      ++key_columns;
      if (to_lower(columns.text(kType)) == "integer") layout.id_column = layout.columns.size();
    }
    // Defaults and generated columns are not in the pages.
    const bool has_default =
        columns.type(kDefault) != SQLITE_NULL && to_lower(columns.text(kDefault)) != "null";
    if (has_default || columns.integer(kHidden) != 0) layout.root_page = 0;
    layout.declared.emplace_back(columns.text(kName), to_lower(columns.text(kType)));
    layout.columns.push_back(to_lower(columns.text(kName)));
  }
  if (key_columns != 1) layout.id_column.reset();
  return layout;
}

}  // namespace gpuprof::storage
