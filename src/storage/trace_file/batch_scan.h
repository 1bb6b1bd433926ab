#pragma once

#include <functional>
#include <map>

#include "events/registry.h"
#include "model/batch.h"
#include "storage/sqlite/sqlite_file.h"

namespace gpuprof::storage {

/// A batch that still has the file's own ids. A text's value is its number in `texts`.
struct FileBatch : Batch {
  std::string_view text(int64_t number) const {
    return std::string_view(texts).substr(text_ends[number],
                                          text_ends[number + 1] - text_ends[number]);
  }

  std::string texts;
  std::vector<size_t> text_ends;
  /// Rows that were left out because they end before they start, or at an impossible time.
  uint64_t bad_rows = 0;
  /// Whether the same pages hold rows of other kinds.
  bool has_other_rows = false;
};

/// Reads the tables of events. All cores decode pages, and take turns to hand over their batches.
class BatchScanner {
 public:
  /// Gives the span of the batch's rows.
  using Visitor = std::function<Interval(FileBatch& batch)>;

  explicit BatchScanner(const SqliteFile& file) : file_(file) {}

  /// Visits the kind's rows in order, with at least `columns` and their times. After a kind's first
  /// scan, pages with nothing in `time` are skipped.
  void scan(const Kind& kind, Columns columns, Interval time, const Visitor& visit);

  std::span<const Field> extra_fields(const Kind& kind);

  /// Over all kinds that were scanned.
  uint64_t bad_rows() const;

 private:
  struct Table {
    std::optional<TableLayout> layout;
    std::vector<uint32_t> leaves;
    /// What a scan has shown of each run of leaves: the span of a kind's rows, by kind.
    std::map<const Kind*, std::vector<Interval>> spans;
  };

  Table& table(std::string_view name);
  uint64_t scan_table(Table& table, const Batch& shape, Interval time, const Visitor& visit);

  const SqliteFile& file_;
  std::map<std::string_view, Table> tables_;
  PerKind<std::optional<uint64_t>> bad_rows_;
  std::map<std::string_view, std::vector<Field>> extra_fields_;
};

}  // namespace gpuprof::storage
