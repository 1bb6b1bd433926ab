#pragma once

#include <string>
#include <string_view>

namespace gpuprof::analysis {

/// A regular expression for one kernel's demangled name, both as GCC's demangler spells it, which
/// PyTorch's traces have, and as NVIDIA's does, which ncu compares:
///
///     void (anonymous namespace)::k<4, true, f()::{lambda(int)#1}>(float const*, int)
///     void <unnamed>::k<(int)4, (bool)1, f()::[lambda(int) (instance 1)]>(const float *, T4)
///
/// A template's parameters only repeat its arguments, so they are left out unless `is_overloaded`.
std::string signature_regex(std::string_view demangled, bool is_overloaded = false);

}  // namespace gpuprof::analysis
