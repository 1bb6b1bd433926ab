#pragma once

#include <algorithm>
#include <cctype>
#include <span>
#include <vector>

#include "events/kind.h"

namespace gpuprof {

/// A set of a kind's fields, with a bit for each.
using Columns = uint64_t;
/// Every field, and any more columns that the file has, at Level::kStored.
inline constexpr Columns kStoredColumns = UINT64_MAX;

constexpr Columns only(auto... fields) {
  return ((fields == Kind::kNoField ? 0 : Columns{1} << fields) | ...);
}

constexpr Columns columns_at(const Kind& kind, Level level) {
  Columns columns = 0;
  for (size_t i = 0; i < kind.fields.size(); ++i)
    columns |= kind.fields[i].level <= level ? only(i) : 0;
  return level == Level::kStored ? kStoredColumns : columns;
}

/// Where the same column of another file is, or the number of `fields`. SQL's names have no case.
inline size_t find_column(std::span<const Field> fields, const Field& wanted) {
  const auto is_same = [&](const Field& field) {
    return field.role == wanted.role && field.storage == wanted.storage &&
           std::ranges::equal(field.name, wanted.name, {}, ::tolower, ::tolower);
  };
  return std::ranges::find_if(fields, is_same) - fields.begin();
}

/// Some rows of one kind, column by column.
struct Batch {
  struct Column {
    /// Empty if the column was not read. A NULL has its field's blank or substitute here.
    std::vector<int64_t> values;
    /// Filled for Level::kStored, and for a field with no member.
    std::vector<uint8_t> nulls;
  };

  const Kind* kind = nullptr;
  /// The columns of the file that the kind does not declare. They come after its own.
  std::span<const Field> extra_fields;
  /// What was asked for. Others may have been read on the way.
  Columns wanted = 0;
  size_t size = 0;
  std::vector<Column> columns;

  const Field& field(size_t column) const {
    const size_t declared = kind->fields.size();
    return column < declared ? kind->fields[column] : extra_fields[column - declared];
  }
  bool wants(size_t column) const { return (wanted >> std::min(column, kMostFields) & 1) != 0; }
  bool keeps_nulls(size_t column) const {
    return wanted == kStoredColumns || field(column).size == 0;
  }

  std::span<int64_t> operator[](size_t column) { return columns[column].values; }
  /// Empty if the kind has no such field.
  std::span<int64_t> operator[](Role role) {
    return kind->has(role) ? (*this)[kind->find(role)] : std::span<int64_t>();
  }

  /// A view of both columns of times, which must have been read.
  auto times() {
    return [starts = (*this)[Role::kStart], ends = (*this)[Role::kEnd]](size_t row) {
      return Interval{Nanos(starts[row]), Nanos(ends[row])};
    };
  }

  void keep_touching(Interval time) {
    filter([time, time_of = times()](size_t row) { return time_of(row).touches(time); });
  }

  /// Keeps the rows for which `keeps(row)` is true.
  template <class Test>
  void filter(Test keeps) {
    size_t first_dropped = 0;
    while (first_dropped < size && keeps(first_dropped)) ++first_dropped;
    if (first_dropped == size) return;
    std::vector<uint32_t> later;
    for (size_t row = first_dropped + 1; row < size; ++row) {
      if (keeps(row)) later.push_back(row);
    }
    size = first_dropped + later.size();
    const auto compact = [&](auto& items) {
      if (items.empty()) return;
      for (size_t i = 0; i < later.size(); ++i) items[first_dropped + i] = items[later[i]];
      items.resize(size);
    };
    for (Column& column : columns) compact(column.values), compact(column.nulls);
  }
};

}  // namespace gpuprof
