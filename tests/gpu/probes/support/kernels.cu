#include "kernels.h"
#include "probe.h"

namespace {

__device__ int64_t gpu_time() {
  int64_t time = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

__device__ void wait_for(int64_t nanoseconds) {
  const int64_t end = gpu_time() + nanoseconds;
  while (gpu_time() < end) {
  }
}

}  // namespace

__global__ void tick() {}

__global__ void spin(int64_t nanoseconds, int64_t* cycles) {
  const int64_t first_cycle = clock64();
  wait_for(nanoseconds);
  if (cycles != nullptr) *cycles = clock64() - first_cycle;
}

template <int kMicroseconds>
__global__ void twin() {
  wait_for(kMicroseconds * 1000);
}

namespace probe {

void load_kernels() {
  cudaFuncAttributes attributes{};
  CHECK(cudaFuncGetAttributes(&attributes, tick));
  CHECK(cudaFuncGetAttributes(&attributes, spin));
}

void launch_ticks(int count, cudaStream_t stream) {
  for (int i = 0; i < count; ++i) tick<<<1, 1, 0, stream>>>();
  CHECK(cudaGetLastError());
}

void launch_spin(int64_t nanoseconds, cudaStream_t stream, int64_t* cycles) {
  spin<<<1, 1, 0, stream>>>(nanoseconds, cycles);
  CHECK(cudaGetLastError());
}

void launch_twin(bool is_slow, int blocks) {
  if (is_slow) {
    twin<2000><<<blocks, 1>>>();
  } else {
    twin<1><<<blocks, 1>>>();
  }
  CHECK(cudaGetLastError());
}

}  // namespace probe
