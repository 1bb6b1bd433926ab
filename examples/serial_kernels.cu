// Independent patches queue in one stream, though each uses only a quarter of the SMs.
// --fixed gives each patch its own stream.

#include "checked.cuh"

__global__ void warm_patch(float* out, const float* in, int ticks) {
  const int i = thread_index();
  out[i] = warm(in[i], ticks);
}

int main(int argc, char** argv) {
  constexpr int kTicks = 40000;
  constexpr int kSteps = 400;
  constexpr int kPatches = 8;
  const bool fixed = wants_fix(argc, argv);
  const int blocks = (sm_count() + 3) / 4;
  const int cells = blocks * kBlockThreads;
  const float* in = device_input(cells * kPatches);
  float* out = device_floats(cells * kPatches);
  cudaStream_t streams[kPatches];
  for (cudaStream_t& stream : streams) check(cudaStreamCreate(&stream));

  for (int step = 0; step < kSteps; ++step) {
    const Range range("step");
    for (int patch = 0; patch < kPatches; ++patch) {
      const int at = patch * cells;
      warm_patch<<<blocks, kBlockThreads, 0, streams[fixed ? patch : 0]>>>(out + at, in + at,
                                                                           kTicks);
    }
  }
  check_output(out, cells * kPatches, [](int i) { return warmed_input(i, kTicks); });
  return 0;
}
