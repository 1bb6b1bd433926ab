#include <cuda.h>

#include <bit>

#include "driver_double.h"

using driver_double::traced_call;

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int cudaSetDevice(int device) {
  constexpr int kInsufficientDriver = 35;
  if (driver_double::has_fault("old-driver")) return kInsufficientDriver;
  return traced_call("cudaSetDevice_v3020", [&] {
    CUcontext context = nullptr;
    cuDevicePrimaryCtxRetain(&context, device);
    return cuCtxSetCurrent(context);
  });
}

int cudaMemsetAsync(void* address, int value, size_t bytes, CUstream stream) {
  return traced_call("cudaMemsetAsync_v3020", [&] {
    return cuMemsetD8Async(std::bit_cast<CUdeviceptr>(address), value, bytes, stream);
  });
}

int cudaStreamSynchronize(CUstream stream) {
  return traced_call("cudaStreamSynchronize_v3020", [&] { return cuStreamSynchronize(stream); });
}
}
// NOLINTEND(readability-identifier-naming)
