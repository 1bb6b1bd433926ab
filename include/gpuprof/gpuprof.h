#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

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
  explicit TraceFile(const std::string& path);
  TraceFile(TraceFile&& other) noexcept;
  TraceFile& operator=(TraceFile&& other) noexcept;
  ~TraceFile();

  /// `name` is as for `gpuprof stats -r`, such as "cuda_gpu_kern_sum:base".
  ReportTable report(std::string_view name) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

std::vector<std::string> report_names();

}  // namespace gpuprof
