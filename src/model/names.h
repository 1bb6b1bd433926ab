#pragma once

#include <fnmatch.h>

#include <string>
#include <string_view>
#include <vector>

namespace gpuprof {

/// The C++ spelling of a mangled name; any other name as it is.
std::string demangle(std::string_view name);

/// "void ns::scale<float>(float*, int)" gives "scale".
std::string_view kernel_base_name(std::string_view demangled);

/// A C++ signature cut down for a person: the parameters and return type go first, then the
/// deepest template arguments, then namespaces, until it fits `width`.
std::string shorten_signature(std::string_view demangled, size_t width);

/// Drops the ", seq = N" and ", op_id = N" with which PyTorch makes every range's name unique.
std::string fold_pytorch_ids(std::string_view name);

/// "step 12" gives "step #". Digits that are part of a word, as in "conv2d", stay.
std::string fold_numbers(std::string_view name);

/// In lower case: "--db.accessToken2" gives "db", "access" and "token".
std::vector<std::string> words_of_name(std::string_view name);

/// True for the kernels of NCCL and its ROCm twin.
bool is_communication_kernel(std::string_view name);

/// True if the name is the pattern, or matches it with * and ?.
inline bool matches_glob(const std::string& pattern, std::string_view name) {
  return pattern == name || (pattern.find_first_of("*?") != std::string::npos &&
                             fnmatch(pattern.c_str(), std::string(name).c_str(), 0) == 0);
}

}  // namespace gpuprof
