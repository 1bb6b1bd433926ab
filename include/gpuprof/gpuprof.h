#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "gpuprof/c_api.h"
#include "gpuprof/error.h"

namespace gpuprof {

/// A report, with the columns and units that `gpuprof stats -f csv` gives, but not rounded.
struct ReportTable {
  /// std::monostate is a missing value.
  using Value = std::variant<std::monostate, int64_t, double, std::string>;

  std::vector<std::string> columns;
  std::vector<std::vector<Value>> rows;
};

/// A trace in memory. Several threads may run reports on it at once. Failures throw Error.
class TraceFile {
 public:
  /// Takes any format that the command line does.
  explicit TraceFile(const std::string& path) : trace_(gpuprof_open(path.c_str()), gpuprof_close) {
    if (trace_ == nullptr) throw Error(gpuprof_last_error());
  }

  /// `name` is as for `gpuprof stats -r`, such as "cuda_gpu_kern_sum:base".
  ReportTable report(std::string_view name) const {
    const std::unique_ptr<GpuprofTable, void (*)(GpuprofTable*)> table(
        gpuprof_report(trace_.get(), std::string(name).c_str()), gpuprof_free_table);
    if (table == nullptr) throw Error(gpuprof_last_error());
    ReportTable result{{table->columns, table->columns + table->column_count}, {}};
    result.rows.resize(table->row_count);
    const GpuprofValue* value = table->values;
    for (std::vector<ReportTable::Value>& row : result.rows) {
      row.reserve(table->column_count);
      while (row.size() < table->column_count) row.push_back(copy_of(*value++));
    }
    return result;
  }

 private:
  static ReportTable::Value copy_of(const GpuprofValue& value) {
    switch (value.kind) {
      case kGpuprofInteger: return value.integer;
      case kGpuprofReal: return value.real;
      case kGpuprofText: return std::string(value.text, value.text_size);
      default: return {};
    }
  }

  std::unique_ptr<GpuprofTrace, void (*)(GpuprofTrace*)> trace_;
};

inline std::vector<std::string> report_names() {
  std::vector<std::string> names;
  while (const char* name = gpuprof_report_name(names.size())) names.emplace_back(name);
  return names;
}

}  // namespace gpuprof
