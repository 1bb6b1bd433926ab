// Prints the nanoseconds that a read which returns at once, and a free lock with its unlock, take
// beyond like work that no profiler hooks. The two are timed in turn, since the machine's speed
// drifts by more than a hook adds.

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>

namespace {

double cost_of(auto call) {
  constexpr int kCalls = 1000;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kCalls; ++i) call();
  const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
  return taken.count() / kCalls;
}

double median_excess(auto hooked, auto unhooked) {
  std::array<double, 301> excess{};
  for (double& each : excess) each = cost_of(hooked) - cost_of(unhooked);
  std::sort(excess.begin(), excess.end());
  return excess[excess.size() / 2];
}

}  // namespace

int main() {
  const int zeros = open("/dev/zero", O_RDONLY);
  char byte = 0;
  pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  std::atomic<int> counter = 0;
  const double reading = median_excess([&] { return read(zeros, &byte, 1); }, getppid);
  const double locking =
      median_excess([&] { return pthread_mutex_lock(&lock) + pthread_mutex_unlock(&lock); },
                    [&] { return ++counter; });
  std::printf("result %.1f %.1f\n", reading, locking);
}
