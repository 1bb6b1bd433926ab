// Finishes 100 ticks, leaves a spin running with 10 more ticks queued behind it, and then ends.

#include <csignal>
#include <string_view>
#include <thread>

#include "support/probe.h"

using namespace probe;

namespace {

// Unlike CUDA's own pinned memory, it outlives a reset.
alignas(4096) int64_t page[512];

int64_t* page_on_the_gpu() {
  void* address = nullptr;
  CHECK(cudaHostRegister(page, sizeof page, cudaHostRegisterMapped));
  CHECK(cudaHostGetDevicePointer(&address, page, 0));
  return static_cast<int64_t*>(address);
}

}  // namespace

// usage: ending exit|reset|kill|blocked
int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const std::string_view how = argv[1];
  start_cuda();
  int64_t* cycles = how == "reset" ? page_on_the_gpu() : nullptr;
  for (int i = 0; i < 100; ++i) {
    const Range range("finished");
    launch_ticks(1);
  }
  CHECK(cudaDeviceSynchronize());
  // Several of gpuprof's flush intervals.
  if (how == "kill") sleep_for(500 * kMillisecond);
  launch_spin(500 * kMillisecond, nullptr, cycles);
  launch_ticks(10);

  if (how == "blocked") {
    std::thread([] { cudaDeviceSynchronize(); }).detach();
    sleep_for(100 * kMillisecond);
  }
  if (how == "kill" || how == "blocked") std::raise(SIGKILL);
  if (how == "reset") {
    CHECK(cudaDeviceReset());
    say("spin_finished", *static_cast<volatile int64_t*>(page) != 0 ? 1 : 0);
    const Range range("after reset");
    launch_ticks(5);
    CHECK(cudaDeviceSynchronize());
  }
}
