#pragma once

#include <cstdint>
#include <ctime>

namespace gpuprof::spool {

/// Nanoseconds on gpuprof's CLOCK_MONOTONIC, which every process and CUPTI share.
using Timestamp = int64_t;

inline constexpr int64_t kMillisecond = 1'000'000;
inline constexpr int64_t kSecond = 1000 * kMillisecond;

using ClockFunction = int(clockid_t, timespec*);
inline ClockFunction* clock_function = clock_gettime;

/// What a process in another time namespace than gpuprof's adds to its own clock.
inline int64_t monotonic_offset = 0;

/// Reads the clock straight from the kernel from now on. That is quicker, and goes past libraries
/// such as libfaketime, which would bend our times and call our hooks.
void use_kernel_clock();

inline int64_t to_nanoseconds(timespec time) { return time.tv_sec * kSecond + time.tv_nsec; }

inline Timestamp read_clock(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time;
  clock_function(clock, &time);
  return to_nanoseconds(time) + (clock == CLOCK_MONOTONIC ? monotonic_offset : 0);
}

/// How far the wall clock is ahead of this process's own monotonic one. Time namespaces share the
/// wall clock, so two processes can tell their offset from this, exactly.
int64_t wall_clock_lead();

inline timespec to_timespec(int64_t nanoseconds) {
  return {nanoseconds / kSecond, nanoseconds % kSecond};
}

inline void sleep_for(int64_t nanoseconds) {
  const timespec pause = to_timespec(nanoseconds);
  nanosleep(&pause, nullptr);
}

}  // namespace gpuprof::spool
