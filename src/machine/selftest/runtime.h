#pragma once

#include <cuda.h>

#include <optional>
#include <string>

namespace gpuprof::machine::selftest {

/// A libcudart that was found at run time, and has started on the first GPU.
struct CudaRuntime {
  /// Call it after cuInit. Gives the cause in `failure` if there is none that works.
  static std::optional<CudaRuntime> load(const std::string& collector_path, std::string& failure);

  // The runtime's streams are the driver's, and its results are zero for success.
  int (*memset_async)(void* address, int value, size_t bytes, CUstream stream) = nullptr;
  int (*synchronize)(CUstream stream) = nullptr;
};

}  // namespace gpuprof::machine::selftest
