#pragma once

#include <cstdint>
#include <string_view>

namespace gpuprof::cpython {

/// The line of the instruction that starts `offset` bytes into a function of Python 3.`minor`.
/// Zero if it has none, as some that the compiler adds do not.
uint32_t line_at(int minor, std::string_view table, int64_t first_line, int64_t offset);

}  // namespace gpuprof::cpython
