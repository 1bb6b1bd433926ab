// Kernels of a known length, each launched and waited for within a range of its own.

#include <cstdlib>

#include "support/probe.h"

using namespace probe;

// usage: timed_spins COUNT MILLISECONDS_EACH MILLISECONDS_BETWEEN
int main(int argc, char** argv) {
  if (argc != 4) return 2;
  start_cuda();
  for (int i = 0; i < std::atoi(argv[1]); ++i) {
    {
      const Range range("spin");
      launch_spin(std::atoi(argv[2]) * kMillisecond);
      CHECK(cudaDeviceSynchronize());
    }
    if (i == 0) say("running", 1);
    sleep_for(std::atoi(argv[3]) * kMillisecond);
  }
}
