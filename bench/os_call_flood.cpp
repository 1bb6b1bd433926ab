// Prints the nanoseconds that three hooked calls take: a read that returns at once, a read of
// 64 KiB, which is slow enough to be recorded, and a lock that is free, with its unlock.

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>

namespace {

/// The best of many batches, since what is added is small beside the machine's noise.
double cost_of(int count, auto call) {
  double best = 1e9;
  for (int batch = 0; batch < 200; ++batch) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < count; ++i) call();
    const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
    best = std::min(best, taken.count() / count);
  }
  return best;
}

}  // namespace

int main() {
  static std::array<char, 65536> buffer;
  pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  const int zeros = open("/dev/zero", O_RDONLY);
  const double quick = cost_of(2000, [&] { return read(zeros, buffer.data(), 1); });
  const double slow = cost_of(1000, [&] { return read(zeros, buffer.data(), buffer.size()); });
  const double locking = cost_of(5000, [&] {
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
  });
  std::printf("result %.1f %.1f %.1f\n", quick, slow, locking);
}
