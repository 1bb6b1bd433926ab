#pragma once

#include <cstdint>
#include <string_view>

namespace gpuprof::analysis {

/// What the words of a range's name say that it is, by the habits of the field. The first are
/// the likeliest to be the steps.
enum class RangeRole : uint8_t {
  kStep,
  /// A step, but seldom of the main loop.
  kValidationStep,
  /// A step, or the work of preparing one.
  kBatch,
  kUnknown,
  /// Holds many steps, or is one if it repeats.
  kRun,
  /// Holds many steps.
  kLoop,
  /// Goes through a model once.
  kPass,
  kLayer,
};

/// The name's numbers should be folded.
RangeRole role_by_name(std::string_view name);

/// True for the domains of the GIL and the garbage collector, which say nothing of a program's
/// loop.
bool is_of_interpreter(std::string_view domain);

}  // namespace gpuprof::analysis
