#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuprof::analysis {

using TensorShape = std::vector<int64_t>;

struct DataType {
  /// As "bf16". Empty if it is not known.
  std::string_view name = {};
  int bytes = 0;
};

/// Takes PyTorch's name for it, or ours.
DataType data_type_named(std::string_view name);

/// One argument of an operator, as far as the trace tells.
struct OperatorInput {
  /// Empty for a scalar, and for what is no tensor.
  TensorShape shape = {};
  DataType type = {};
  /// The value of a whole number, a boolean or a list of those.
  std::optional<std::vector<int64_t>> values = std::nullopt;
};

/// From the JSON payload that PyTorch's profiler and gpuprof give an operator, or else from the
/// sizes that emit_nvtx puts in its name. Empty if neither has any.
std::vector<OperatorInput> read_operator_inputs(std::string_view name, std::string_view payload);

/// "4x197x768"
std::string shape_text(const TensorShape& shape);

}  // namespace gpuprof::analysis
