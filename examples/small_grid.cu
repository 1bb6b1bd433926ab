// A grid-stride kernel is launched with a grid meant for a far smaller GPU, so most SMs are idle.
// --fixed launches a thread for each cell.

#include "checked.cuh"

__global__ void warm_cells(float* out, const float* in, int count, int ticks) {
  for (int i = thread_index(); i < count; i += gridDim.x * blockDim.x) out[i] = warm(in[i], ticks);
}

int main(int argc, char** argv) {
  constexpr int kTicks = 4000;
  constexpr int kSteps = 100;
  const int count = sm_count() * 8192;
  const int blocks = wants_fix(argc, argv) ? blocks_for(count) : (sm_count() + 15) / 16;
  const float* in = device_input(count);
  float* out = device_floats(count);
  float* first_cell = pinned_floats(kSteps);
  for (int step = 0; step < kSteps; ++step) {
    const Range range("step");
    warm_cells<<<blocks, kBlockThreads>>>(out, in, count, kTicks);
    // For a plot of its temperature.
    check(cudaMemcpyAsync(first_cell + step, out, sizeof(float), cudaMemcpyDeviceToHost));
  }
  check_output(out, count, [](int i) { return warmed_input(i, kTicks); });
  return 0;
}
