#pragma once

#include <cstdint>
#include <ctime>

namespace gpuprof::spool {

/// Nanoseconds on CLOCK_MONOTONIC, which every process and CUPTI share.
using Timestamp = int64_t;

inline constexpr int64_t kMillisecond = 1'000'000;
inline constexpr int64_t kSecond = 1000 * kMillisecond;

inline Timestamp read_clock(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

inline timespec to_timespec(int64_t nanoseconds) {
  return {nanoseconds / kSecond, nanoseconds % kSecond};
}

inline void sleep_for(int64_t nanoseconds) {
  const timespec pause = to_timespec(nanoseconds);
  nanosleep(&pause, nullptr);
}

}  // namespace gpuprof::spool
