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
    launch_relax(data, kCount, 200);
    if (fixed && step < kSteps) continue;
    const Range range("read residual");
    check(cudaDeviceSynchronize());
    check(cudaMemcpy(&residual, data, sizeof residual, cudaMemcpyDeviceToHost));
  }
  std::printf("%f\n", residual);
}
