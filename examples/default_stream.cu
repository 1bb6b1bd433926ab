// Four simulations have a stream each, but a small kernel after each is launched with no stream.
// The legacy default stream waits for all four streams and they wait for it, so nothing overlaps.
// --fixed launches the small kernel in its simulation's stream.

#include "checked.cuh"

__global__ void simulate(float* out, const float* in, int ticks) {
  const int i = thread_index();
  out[i] = warm(in[i], ticks);
}

__global__ void read_sensors(float* readings, const float* cells) {
  readings[threadIdx.x] = cells[threadIdx.x];
}

int main(int argc, char** argv) {
  constexpr int kTicks = 80000;
  constexpr int kSteps = 400;
  constexpr int kSimulations = 4;
  constexpr int kSensors = 32;
  const bool fixed = wants_fix(argc, argv);
  // Together they have at most one block for each SM.
  const int blocks = sm_count() < kSimulations ? 1 : sm_count() / kSimulations;
  const int cells = blocks * kBlockThreads;
  const float* in = device_input(cells * kSimulations);
  float* out = device_floats(cells * kSimulations);
  float* readings = device_floats(kSensors * kSimulations);
  cudaStream_t streams[kSimulations];
  for (cudaStream_t& stream : streams) check(cudaStreamCreate(&stream));

  for (int step = 0; step < kSteps; ++step) {
    const Range range("step");
    for (int i = 0; i < kSimulations; ++i) {
      simulate<<<blocks, kBlockThreads, 0, streams[i]>>>(out + i * cells, in + i * cells, kTicks);
      cudaStream_t stream = fixed ? streams[i] : nullptr;
      read_sensors<<<1, kSensors, 0, stream>>>(readings + i * kSensors, out + i * cells);
    }
  }
  check_output(readings, kSensors * kSimulations,
               [&](int i) { return warmed_input(i / kSensors * cells + i % kSensors, kTicks); });
  return 0;
}
