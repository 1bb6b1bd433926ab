#pragma once

#include <algorithm>
#include <cstdint>

#include "inject/spool/clock.h"

namespace gpuprof::spool {

/// The kernel's clock, and the processor's counter that it is made from.
struct MachineTime {
  static Timestamp clock() { return read_clock(); }
#if defined(__x86_64__)
  static uint64_t ticks() { return __builtin_ia32_rdtsc(); }
#else
  static uint64_t ticks() { return 0; }
#endif
};

/// CLOCK_MONOTONIC for one thread, at less than half the cost when it is read often.
///
/// For some microseconds after a true reading, it adds the ticks that have passed. That is too
/// short to drift by more than a few tens of nanoseconds, whatever NTP does to the rate.
template <class Time = MachineTime>
class BurstClock {
 public:
  /// `has_steady_ticks` says that the kernel trusts the counter to agree between cores.
  explicit BurstClock(bool has_steady_ticks) : has_steady_ticks_(has_steady_ticks) {}

  [[gnu::always_inline]] Timestamp now() {
    if (!has_steady_ticks_) return Time::clock();
    const uint64_t ticks = Time::ticks();
    const uint64_t passed = ticks - anchor_.ticks;
    const Timestamp time = passed < reach_
                               ? anchor_.time + static_cast<int64_t>(passed * rate_ >> kRateBits)
                               : read_system_clock(ticks);
    return latest_ = std::max(latest_, time);
  }

 private:
  struct Reading {
    uint64_t ticks = 0;
    Timestamp time = 0;
  };
  static constexpr int kRateBits = 24;
  static constexpr uint64_t kReach = 1 << 15;
  /// A reading that took longer was interrupted.
  static constexpr uint64_t kSlowestReading = 300;
  static constexpr uint64_t kRateSpan = 1 << 20;

  [[gnu::noinline]] Timestamp read_system_clock(uint64_t before) {
    const Timestamp time = Time::clock();
    const uint64_t taken = Time::ticks() - before;
    reach_ = 0;
    if (taken > kSlowestReading) return time;
    anchor_ = {before + taken / 2, time};
    if (const uint64_t span = anchor_.ticks - rate_start_.ticks; span >= kRateSpan) {
      const uint64_t rate = (static_cast<uint64_t>(time - rate_start_.time) << kRateBits) / span;
      // Two in a row agree, unless the machine was suspended or moved.
      is_rate_known_ = std::max(rate, rate_) - std::min(rate, rate_) < rate / 1000;
      rate_ = rate;
      rate_start_ = anchor_;
    }
    if (is_rate_known_) reach_ = kReach;
    return time;
  }

  Reading anchor_;
  /// The ticks after the anchor for which it serves.
  uint64_t reach_ = 0;
  /// Nanoseconds a tick, in fixed point.
  uint64_t rate_ = 0;
  Timestamp latest_ = 0;
  bool has_steady_ticks_;
  bool is_rate_known_ = false;
  Reading rate_start_;
};

}  // namespace gpuprof::spool
