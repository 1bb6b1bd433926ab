#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace gpuprof {

/// A table that is read column by column, for Arrow and for SQL.
struct ColumnTable {
  /// A real number is its bits. A text is a key, which the column's `text_of` looks up.
  enum class Type : uint8_t { kInteger, kReal, kText };
  /// Stands for a missing value of any type. As a real number it would be -0.
  static constexpr int64_t kNull = INT64_MIN;

  struct Column {
    std::string name;
    Type type;
    /// Gives the values of the rows from `first` on. Several threads may call it at once.
    std::function<void(size_t first, std::span<int64_t> values)> fill;
    /// Keys are small numbers, and several may have the same text.
    std::function<std::string(int64_t key)> text_of = {};
  };

  /// `value_of(row)` gives one value.
  void add(std::string name, Type type, auto value_of,
           std::function<std::string(int64_t)> text_of = {}) {
    const auto fill = [value_of](size_t first, std::span<int64_t> values) {
      for (int64_t& value : values) value = static_cast<int64_t>(value_of(first++));
    };
    columns.push_back({std::move(name), type, fill, std::move(text_of)});
  }

  std::vector<Column> columns;
  size_t row_count = 0;
  /// False for a report, whose texts seldom repeat.
  bool has_dictionaries = true;
  /// Whatever the functions refer to.
  std::vector<std::shared_ptr<const void>> owners;
};

/// The distinct texts of a column, as valid UTF-8.
struct ColumnTexts {
  explicit ColumnTexts(const ColumnTable::Column& column, size_t row_count);

  /// The place in `texts` for each key that the column has.
  std::vector<int32_t> places;
  std::vector<std::string> texts;
};

}  // namespace gpuprof
