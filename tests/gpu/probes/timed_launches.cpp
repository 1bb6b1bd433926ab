// A worker for gpukit/turns.py. For each line, it prints the nanoseconds of one empty launch.

#include <array>
#include <cstdio>

#include "support/probe.h"

using namespace probe;

int main() {
  constexpr int kWarmUp = 5'000;
  // Enough to span one of gpuprof's flushes, which come every 100 ms.
  constexpr int kLaunches = 45'000;
  start_cuda();
  cudaStream_t stream = new_stream();
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  std::puts("ready");
  for (std::array<char, 64> line{}; std::fgets(line.data(), line.size(), stdin) != nullptr;) {
    launch_ticks(kWarmUp, stream);
    CHECK(cudaStreamSynchronize(stream));
    const int64_t began = now();
    launch_ticks(kLaunches, stream);
    CHECK(cudaStreamSynchronize(stream));
    std::printf("%f\n", static_cast<double>(now() - began) / kLaunches);
  }
}
