#pragma once

// nsys has no tables for Python's stacks. It keeps each in the JSON payload of an NVTX mark.

#include <functional>
#include <string>

#include "base/containers/string_pool.h"

namespace gpuprof {

struct Trace;

bool is_nsys_python_payload(std::string_view json);

/// Its functions and files are bare ids of the file's strings. This makes them references (see
/// payload_strings.h), so that they survive a merge or a save.
std::string with_python_string_references(std::string_view json,
                                          const std::function<StringId(int64_t)>& string_of);

/// Replaces those marks with Python samples, backtraces and frames, if these were asked for.
void convert_nsys_python_marks(Trace& trace);

}  // namespace gpuprof
