// Always has a spin in flight, for two seconds. 20 of them are launched within the range "window".

#include <array>
#include <optional>

#include "support/probe.h"

using namespace probe;

int main() {
  start_cuda();
  std::array<cudaEvent_t, 2> ended{};
  for (cudaEvent_t& event : ended) CHECK(cudaEventCreate(&event));
  std::optional<Range> window;
  for (int i = 0; i < 100; ++i) {
    if (i == 5) window.emplace("window");
    if (i == 25) window.reset();
    launch_spin(20 * kMillisecond);
    CHECK(cudaEventRecord(ended[i % 2]));
    if (i > 0) CHECK(cudaEventSynchronize(ended[(i - 1) % 2]));
  }
  CHECK(cudaDeviceSynchronize());
}
