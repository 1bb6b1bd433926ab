#pragma once

#include <string>
#include <variant>
#include <vector>

namespace gpuprof::storage {

struct QueryResult {
  using Value = std::variant<std::monostate, int64_t, double, std::string>;
  std::vector<std::string> columns;
  /// Row after row.
  std::vector<Value> values;
};

/// Runs one statement that may only read. The documented views work on any version of the schema.
QueryResult run_query(const std::string& path, const std::string& sql);

}  // namespace gpuprof::storage
