#pragma once

#include <cuda.h>

#include <optional>
#include <string>

#include "base/error.h"

// Never use these in the launcher. cuInit starts a thread that blocks no signals, and so takes the
// ones that the launcher waits for.
namespace gpuprof::machine::selftest {

/// Loads the driver. Throws if there is none, or it lacks the function.
void* driver_symbol(const char* name);

class DriverError : public Error {
 public:
  using Error::Error;
};

/// Throws a DriverError unless the call succeeded.
void require(CUresult result, const char* call);

// cuda.h renames many functions to their _v2 by macro, and the second step lets that happen.
#define GPUPROF_DRIVER_CALL(function, ...) \
  require(reinterpret_cast<decltype(&function)>(driver_symbol(#function))(__VA_ARGS__), #function)
#define GPUPROF_DRIVER(function, ...) GPUPROF_DRIVER_CALL(function, __VA_ARGS__)

/// The first GPU's name. Throws if there is no driver or no GPU.
std::string find_gpu();

/// A libcudart that was found at run time, and has started on the first GPU.
struct CudaRuntime {
  /// Call it after cuInit. Gives the cause in `failure` if there is none that works.
  static std::optional<CudaRuntime> load(const std::string& collector_path, std::string& failure);

  // The runtime's streams are the driver's, and its results are zero for success.
  int (*memset_async)(void* address, int value, size_t bytes, CUstream stream) = nullptr;
  int (*synchronize)(CUstream stream) = nullptr;
};

}  // namespace gpuprof::machine::selftest
