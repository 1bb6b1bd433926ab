#pragma once

#include <cstdint>
#include <string_view>

namespace gpuprof::analysis {

/// What the words of a range's name say that it is, by the habits of the field.
enum class RangeRole : uint8_t {
  kUnknown,
  kStep,
  /// A step, or the work of preparing one.
  kBatch,
  /// Holds many steps.
  kLoop,
  /// Goes through a model once.
  kPass,
  kLayer,
};

RangeRole role_by_name(std::string_view name);

}  // namespace gpuprof::analysis
