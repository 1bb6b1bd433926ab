#pragma once

#include <cstdint>
#include <string_view>

namespace gpuprof::analysis {

/// Whose code a Python file is. The later, the more a user can do about it.
enum class Authorship : uint8_t {
  /// The wrappers of `--pytorch`.
  kProfiler,
  /// The standard library, PyTorch, and functions with no file.
  kPlatform,
  kPackage,
  kProgram,
};

/// PyTorch's profiler leaves out the folder that a file was imported from.
Authorship authorship_of(std::string_view file);

/// True for the parts of the standard library in which a thread waits for other threads, processes
/// or clients.
bool is_coordination(std::string_view file);

/// Without its folders, but for the one that an __init__.py is named by.
std::string_view short_name_of(std::string_view file);

}  // namespace gpuprof::analysis
