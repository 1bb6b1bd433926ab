#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <forward_list>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/text/units.h"

namespace gpuprof::output {

/// What a column's values are, which decides how each format writes them.
enum class ColumnType {
  kText,
  /// A C++ name, which the column format shortens.
  kSignature,
  /// Text after an indent of dashes that is ours, not the trace's.
  kDashedText,
  /// A number that is a name: no thousands separators.
  kId,
  kCount,
  kDecimal,
  kPercent,
  /// A decimal that is often below one, and so has more places.
  kRatio,
  /// Nanoseconds, whole or as a mean. The header gains the unit.
  kDuration,
  kTimestamp,
  kBytes,
  /// Bytes, written as MB. The header gains the unit.
  kMegabytes,
  /// Bytes per second, written as MB/s. The header gains the unit.
  kRate,
  /// Whatever SQL gave.
  kAny,
};

enum class Audience { kAll, kMachines, kPeople, kNobody };

/// Machines always get the same columns, but people are spared those that would be empty.
inline Audience shown_if(bool has_values) {
  return has_values ? Audience::kAll : Audience::kMachines;
}

struct Column {
  std::string name;
  ColumnType type = ColumnType::kText;
  /// When the terminal is too narrow, the highest numbers are dropped first, and zero never.
  int drop_rank = 0;
  Audience audience = Audience::kAll;

  void serialize(auto& archive) { archive(name, type, drop_rank, audience); }
};

inline Column for_machines(const char* name, ColumnType type = ColumnType::kText) {
  return {name, type, 0, Audience::kMachines};
}
inline Column for_people(const char* name) {
  return {name, ColumnType::kText, 0, Audience::kPeople};
}

using Cell = std::variant<std::monostate, int64_t, double, std::string_view>;
inline constexpr std::monostate kMissing;

inline bool is_text(ColumnType type) {
  return type == ColumnType::kText || type == ColumnType::kSignature ||
         type == ColumnType::kDashedText;
}

inline bool is_time(ColumnType type) {
  return type == ColumnType::kDuration || type == ColumnType::kTimestamp;
}

/// Infinities and NaN count as missing, since JSON cannot spell them.
inline std::optional<double> number_in(const Cell& cell) {
  if (const auto* whole = std::get_if<int64_t>(&cell)) return static_cast<double>(*whole);
  const auto* real = std::get_if<double>(&cell);
  return real != nullptr && std::isfinite(*real) ? std::optional(*real) : std::nullopt;
}

class Row {
 public:
  template <class... Values>
  void add(Values&&... values) {
    (put(std::forward<Values>(values)), ...);
  }

  void add_missing(size_t count) { cells_.resize(cells_.size() + count); }
  template <class Value>
  void add_if(bool is_known, Value&& value) {
    is_known ? put(std::forward<Value>(value)) : put(kMissing);
  }

  void clear() {
    cells_.clear();
    owned_.clear();
  }

  const Cell& operator[](size_t column) const { return cells_.at(column); }

 private:
  [[gnu::noinline]] void push(Cell cell) { cells_.push_back(cell); }
  void put(std::monostate /*missing*/) { push({}); }
  void put(std::integral auto value) { push(static_cast<int64_t>(value)); }
  void put(Nanos value) { put(value.count()); }
  void put(double value) { push(value); }
  void put(const char* text) { put(std::string_view(text)); }
  /// The text must outlive the row.
  void put(std::string_view text) { push(text); }
  void put(const std::string& text) { put(std::string_view(text)); }
  void put(std::string&& text) { put(std::string_view(owned_.emplace_front(std::move(text)))); }

  template <class T>
  void put(const std::optional<T>& value) {
    value ? put(*value) : put(kMissing);
  }

  std::vector<Cell> cells_;
  std::forward_list<std::string> owned_;
};

/// Rows are made on demand, so a report with a row per event needs no copy of the trace.
struct Table {
  std::vector<Column> columns;
  size_t row_count = 0;
  /// Adds a cell for each column to an empty row. Several threads call it at once.
  std::function<void(size_t index, Row& row)> fill;
  /// Shown to people below the table.
  std::string note = {};
  /// True if the first rows alone would mislead, as in a tree.
  bool keep_all_rows = false;
  /// Set if the rows come in pages. It replaces them by the next page's, of at most `most` rows,
  /// and gives their number.
  std::function<size_t(size_t most)> next_page = {};
  /// Set if it was asked of a summary: the values that a row sums up. Its texts are the row's key.
  std::function<std::span<const int64_t>(size_t index)> values = {};

  void for_each_row(size_t first, size_t last, auto visit) const {
    for (Row row; first < last; ++first, row.clear()) {
      fill(first, row);
      visit(first, std::as_const(row));
    }
  }
};

/// A table with one row for each item.
template <class Item, class Fill>
Table make_table(const std::vector<Column>& columns, std::vector<Item> items, Fill fill) {
  const size_t count = items.size();
  return {columns, count,
          [items = std::move(items), fill = std::move(fill)](size_t index, Row& row) {
            fill(items[index], row);
          }};
}

}  // namespace gpuprof::output
