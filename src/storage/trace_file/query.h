#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/containers/string_pool.h"
#include "model/tables/column_table.h"
#include "storage/sqlite/database.h"

namespace gpuprof::storage {

/// One statement that may only read. The documented views work on any version of the schema.
class Query {
 public:
  using Value = std::variant<std::monostate, int64_t, double, std::string_view>;

  /// The statement may also use the `extra` tables, by their names.
  Query(const std::string& path, const std::string& sql,
        const std::map<std::string, ColumnTable>& extra = {});

  std::vector<std::string> columns() const;

  /// Replaces the rows in hand by the next ones, at most `most` and in bounded memory. Gives their
  /// number, which is zero at the end.
  size_t read_page(size_t most);
  std::span<const Value> row(size_t index) const {
    return std::span(values_).subspan(index * width_, width_);
  }

 private:
  Database database_;
  std::optional<Statement> statement_;
  size_t width_ = 0;
  bool is_done_ = false;
  std::vector<Value> values_;
  StringPool texts_;
};

}  // namespace gpuprof::storage
