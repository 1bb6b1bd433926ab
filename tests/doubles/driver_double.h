#pragma once

// Stand-ins for libcuda and libcudart, with as much of each as `gpuprof selftest` uses. They report
// their work through the CUPTI double.
//
// DRIVER_DOUBLE_FAULT names one way to go wrong; search for has_fault.
// REAL_DRIVER names the real libcuda, whose cuInit is then called first.
// DRIVER_DOUBLE_BUSY_MACHINE names a file that stands in for NVML_DOUBLE_MACHINE while the process
// has a context.

#include <cstdlib>
#include <functional>
#include <string_view>

namespace driver_double {

inline bool has_fault(std::string_view name) {
  const char* fault = std::getenv("DRIVER_DOUBLE_FAULT");
  return fault != nullptr && name == fault;
}

/// Runs `body` as the CUDA call of that name, with its callbacks and its record. A driver call
/// within a runtime call shares its correlation id, and gets callbacks but no record.
int traced_call(const char* name, const std::function<int()>& body);

}  // namespace driver_double
