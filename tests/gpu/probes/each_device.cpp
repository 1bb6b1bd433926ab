// Launches one tick on each visible device in turn, and prints the device's UUID.

#include <array>
#include <cstdio>

#include "support/probe.h"

using namespace probe;

int main() {
  int count = 0;
  CHECK(cudaGetDeviceCount(&count));
  for (int device = 0; device < count; ++device) {
    cudaDeviceProp properties{};
    CHECK(cudaGetDeviceProperties(&properties, device));
    std::array<char, 33> digits{};
    for (size_t i = 0; i < sizeof properties.uuid.bytes; ++i)
      std::snprintf(&digits.at(2 * i), 3, "%02x", static_cast<uint8_t>(properties.uuid.bytes[i]));
    say("uuid", digits.data());
    CHECK(cudaSetDevice(device));
    launch_ticks(1);
    CHECK(cudaDeviceSynchronize());
  }
}
