// Copies from pageable memory and kernels take turns on one stream.
// --fixed uses pinned memory and several streams, so that they overlap.

#include <vector>

#include "example.cuh"

int main(int argc, char** argv) {
  constexpr int kChunk = 1 << 22;
  constexpr int kChunks = 16;
  constexpr size_t kCount = size_t{kChunk} * kChunks;
  const bool fixed = wants_fix(argc, argv);
  std::vector<float> pageable(fixed ? 0 : kCount);
  float* host = fixed ? pinned_floats(kCount) : pageable.data();
  float* device = device_floats(kCount);
  std::vector<cudaStream_t> streams(fixed ? 4 : 1);
  for (cudaStream_t& stream : streams) check(cudaStreamCreate(&stream));

  for (size_t chunk = 0; chunk < kChunks; ++chunk) {
    const Range range("chunk");
    cudaStream_t stream = streams[chunk % streams.size()];
    const size_t at = chunk * kChunk;
    check(cudaMemcpyAsync(device + at, host + at, kChunk * sizeof(float), cudaMemcpyHostToDevice,
                          stream));
    launch_relax(device + at, kChunk, 2000, stream);
    check(cudaMemcpyAsync(host + at, device + at, kChunk * sizeof(float), cudaMemcpyDeviceToHost,
                          stream));
  }
  check(cudaDeviceSynchronize());
  return 0;
}
