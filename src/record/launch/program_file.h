#pragma once

#include <cstdint>
#include <string>

#include "model/secrets/environment.h"

namespace gpuprof::record {

/// How a program's loader takes to LD_PRELOAD.
enum class ProgramKind : uint8_t {
  kOrdinary,
  kStatic,
  /// The loader ignores it.
  kPrivileged,
  /// Not glibc, or not this processor: the loader would fail or complain.
  kForeign,
};

/// Looks the program up as exec does, and follows a script to its interpreter. One that cannot be
/// found or read counts as ordinary.
ProgramKind inspect_program(const std::string& program, const Environment& environment);

}  // namespace gpuprof::record
