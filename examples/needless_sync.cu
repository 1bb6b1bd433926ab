// Reading a value back after every kernel empties the GPU's queue each time.
// --fixed reads it once, at the end.

#include "example.cuh"

int main(int argc, char** argv) {
  constexpr int kCount = 1 << 20;
  constexpr int kSteps = 2000;
  const bool fixed = wants_fix(argc, argv);
  float* data = device_floats(kCount);
  float residual = 0;
  for (int step = 1; step <= kSteps; ++step) {
    const Range whole("step");
    // Longer than a launch even on an H100, so that the host gets ahead unless it waits.
    launch_relax(data, kCount, 1000);
    if (fixed && step < kSteps) continue;
    const Range range("read residual");
    check(cudaDeviceSynchronize());
    check(cudaMemcpy(&residual, data, sizeof residual, cudaMemcpyDeviceToHost));
  }
  std::printf("%f\n", residual);
  return 0;
}
