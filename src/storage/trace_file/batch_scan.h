#pragma once

#include <functional>
#include <map>

#include "events/registry.h"
#include "model/batch.h"
#include "storage/sqlite/page_reader.h"

namespace gpuprof::storage {

struct ScanCounts {
  /// Those that were left out too.
  uint64_t rows = 0;
  /// Left out because they end before they start, or at an impossible time.
  uint64_t bad_rows = 0;
  /// Text in place of a number.
  uint64_t wrong_cells = 0;

  void operator+=(const ScanCounts& more) {
    rows += more.rows;
    bad_rows += more.bad_rows;
    wrong_cells += more.wrong_cells;
  }
};

/// A batch that still has the file's own ids. A text's value is its number in `texts`.
struct FileBatch : Batch {
  std::string_view text(int64_t number) const {
    return std::string_view(texts).substr(text_ends[number],
                                          text_ends[number + 1] - text_ends[number]);
  }

  std::string texts;
  std::vector<size_t> text_ends;
  ScanCounts counts = {};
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

  /// The most that any scan of the kind met.
  const ScanCounts& counts(const Kind& kind) const { return counts_[kind]; }

 private:
  struct Table {
    std::optional<TableLayout> layout;
    std::vector<TreePage> leaves;
    /// What a scan has shown of each run of leaves: the span of a kind's rows, by kind.
    std::map<const Kind*, std::vector<Interval>> spans;
  };

  Table& table(std::string_view name);
  ScanCounts scan_table(Table& table, const Batch& shape, Interval time, const Visitor& visit);

  const SqliteFile& file_;
  std::map<std::string_view, Table> tables_;
  PerKind<ScanCounts> counts_;
  std::map<std::string_view, std::vector<Field>> extra_fields_;
};

}  // namespace gpuprof::storage
