// Prints the nanoseconds that the collector takes for each CUPTI record: the time of the flushes
// that hand it full buffers. Half of the records are launches, and half kernels.

#include <chrono>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

#include "cupti_double.h"

int main() {
  constexpr int kRounds = 100;
  constexpr int kLaunchesPerRound = 5000;
  cupti_double::inject();
  cupti_double::pause_worker();
  std::vector<std::string> names(50);
  for (size_t i = 0; i < names.size(); ++i) names[i] = std::string(200, 'k') + std::to_string(i);
  CUpti_ActivityAPI call{CUPTI_ACTIVITY_KIND_RUNTIME,
                         CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000,
                         0,
                         0,
                         0,
                         cupti_double::thread_id(),
                         0,
                         0};
  KernelActivity kernel{};
  kernel.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;

  std::chrono::duration<double, std::nano> time{};
  for (int round = 0; round < kRounds; ++round) {
    for (int i = 0; i < kLaunchesPerRound; ++i) {
      call.start = call.end = kernel.start = kernel.end = cupti_double::now();
      kernel.correlationId = ++call.correlationId;
      kernel.name = names[i % names.size()].c_str();
      cupti_double::emit(call);
      cupti_double::emit(kernel);
    }
    const auto start = std::chrono::steady_clock::now();
    cuptiActivityFlushAll(0);
    time += std::chrono::steady_clock::now() - start;
    // A million launches a second is more than any GPU takes.
    std::this_thread::sleep_for(std::chrono::microseconds(kLaunchesPerRound));
  }
  std::printf("result %.2f\n", time.count() / (2.0 * kRounds * kLaunchesPerRound));
}
