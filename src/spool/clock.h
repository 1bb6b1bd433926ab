#pragma once

#include <cstdint>
#include <ctime>

namespace gpuprof::spool {

/// Nanoseconds on CLOCK_MONOTONIC, which every process and CUPTI share.
using Timestamp = int64_t;

inline constexpr int64_t kMillisecond = 1'000'000;
inline constexpr int64_t kSecond = 1000 * kMillisecond;

using ClockFunction = int(clockid_t, timespec*);
inline ClockFunction* clock_function = clock_gettime;

/// Reads the clock straight from the kernel from now on. That is quicker, and goes past libraries
/// such as libfaketime, which would bend our times and call our hooks.
void use_kernel_clock();

inline int64_t to_nanoseconds(timespec time) { return time.tv_sec * kSecond + time.tv_nsec; }

inline Timestamp read_clock(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time;
  clock_function(clock, &time);
  return to_nanoseconds(time);
}

inline timespec to_timespec(int64_t nanoseconds) {
  return {nanoseconds / kSecond, nanoseconds % kSecond};
}

inline void sleep_for(int64_t nanoseconds) {
  const timespec pause = to_timespec(nanoseconds);
  nanosleep(&pause, nullptr);
}

}  // namespace gpuprof::spool
