// usage: nvtx_flood COUNT
// Prints the nanoseconds per push/pop pair, and its private memory in kB after a tenth and after
// all.

#include <nvtx3/nvToolsExt.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

namespace {

void run(int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    nvtxRangePushA("benchmark range");
    nvtxRangePop();
  }
}

int64_t private_kilobytes() {
  std::ifstream status("/proc/self/status");
  int64_t size = 0;
  for (std::string word; status >> word;) {
    if (word == "RssAnon:") status >> size;
  }
  return size;
}

}  // namespace

int main(int argc, char** argv) {
  const int64_t count = argc > 1 ? std::atoll(argv[1]) : 1'000'000;
  // The first call loads the profiler, which is a cost per process.
  nvtxInitialize(nullptr);
  const auto start = std::chrono::steady_clock::now();
  run(count / 10);
  const int64_t early_size = private_kilobytes();
  run(count - count / 10);
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  std::printf("result %.2f %ld %ld\n", time.count() / static_cast<double>(count), early_size,
              private_kilobytes());
}
