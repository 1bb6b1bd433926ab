// Two kernels share the name `twin`. Each launch has a grid of its own, which tells ncu's apart.
// The last 8 of the 12 steps lie between cudaProfilerStart and cudaProfilerStop.

#include "support/probe.h"

// cuda_profiler_api.h is not in every toolkit.
extern "C" cudaError_t cudaProfilerStart();  // NOLINT(readability-identifier-naming)
extern "C" cudaError_t cudaProfilerStop();   // NOLINT(readability-identifier-naming)

using namespace probe;

int main() {
  start_cuda();
  int blocks = 0;
  for (int step = 0; step < 12; ++step) {
    if (step == 4) CHECK(cudaProfilerStart());
    const Range range("step");
    launch_twin(false, ++blocks);
    launch_twin(true, ++blocks);
    CHECK(cudaDeviceSynchronize());
  }
  CHECK(cudaProfilerStop());
}
