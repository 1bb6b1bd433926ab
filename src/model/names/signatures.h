#pragma once

// The C++ names of kernels and functions.

#include <string>
#include <string_view>
#include <vector>

namespace gpuprof {

/// The C++ spelling of a mangled name. Any other name stays as it is, and so does one whose
/// spelling would pass 256 KiB.
std::string demangle(std::string_view name);

/// "void ns::scale<float>(float*, int)" gives "scale".
std::string_view kernel_base_name(std::string_view demangled);
/// The same gives "void ns::scale<float>".
std::string_view without_parameters(std::string_view demangled);

/// A C++ signature cut down for a person: the parameters and return type go first, then
/// namespaces, then the deepest template arguments, until it fits `width`. A functor goes last,
/// since it says what a generic kernel does.
std::string shorten_signature(std::string_view demangled, size_t width);

/// The same for names that are shown together. Those that would look alike get the words in which
/// they differ.
std::vector<std::string> shorten_signatures(const std::vector<std::string_view>& names,
                                            size_t width);

}  // namespace gpuprof
