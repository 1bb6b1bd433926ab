// usage: nvtx_flood COUNT
// Prints the nanoseconds per push/pop pair, and the peak memory in kB after a tenth and after all.

#include <nvtx3/nvToolsExt.h>
#include <sys/resource.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

namespace {

void run(int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    nvtxRangePushA("benchmark range");
    nvtxRangePop();
  }
}

int64_t peak_kilobytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

}  // namespace

int main(int argc, char** argv) {
  const int64_t count = argc > 1 ? std::atoll(argv[1]) : 1'000'000;
  // The first call loads the profiler, which is a cost per process.
  nvtxInitialize(nullptr);
  const auto start = std::chrono::steady_clock::now();
  run(count / 10);
  const int64_t early_peak = peak_kilobytes();
  run(count - count / 10);
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  std::printf("result %.2f %ld %ld\n", time.count() / static_cast<double>(count), early_peak,
              peak_kilobytes());
}
