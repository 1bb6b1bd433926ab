#pragma once

// What the collector exports for hooks/python/. Nothing in CPython tells of the GIL, but it is made
// of condition variables, and those hooks see their use.

namespace gpuprof::collector {

/// Where the GIL may lie. Empty if the process has no interpreter that gpuprof knows.
struct PythonRuntimeSpan {
  const void* start = nullptr;
  const void* end = nullptr;

  bool contains(const void* address) const { return address >= start && address < end; }
};

#pragma GCC visibility push(default)
extern "C" {

// For --pytorch's script, so that one list decides the versions. `version` is like "3.12.4".
bool gpuprof_knows_python(const char* version);
const char* gpuprof_known_pythons();

void gpuprof_find_python(PythonRuntimeSpan* runtime);

// These take a condition variable that lies in that span.
void gpuprof_after_python_signal(const void* condition);
/// True if the wait becomes a range, and so is not to be an OS call too.
bool gpuprof_before_python_wait(const void* condition);
void gpuprof_after_python_wait(const void* condition, int result);
}
#pragma GCC visibility pop

}  // namespace gpuprof::collector
