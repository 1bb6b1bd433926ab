// Copies 64 MiB from device 0 to device 1, four times, without enabling peer access.

#include <initializer_list>

#include "support/probe.h"

using namespace probe;

int main() {
  constexpr size_t kBytes = 64 << 20;
  constexpr int kCopies = 4;
  int count = 0;
  CHECK(cudaGetDeviceCount(&count));
  if (count < 2) cannot_run("it needs two GPUs");
  void* source = nullptr;
  void* target = nullptr;
  CHECK(cudaSetDevice(1));
  CHECK(cudaMalloc(&target, kBytes));
  CHECK(cudaSetDevice(0));
  CHECK(cudaMalloc(&source, kBytes));
  for (int i = 0; i < kCopies; ++i) CHECK(cudaMemcpyPeer(target, 1, source, 0, kBytes));
  for (const int device : {0, 1}) {
    CHECK(cudaSetDevice(device));
    CHECK(cudaDeviceSynchronize());
  }
  say("copies", kCopies);
  say("bytes", kCopies * kBytes);
}
