#include "inject/spool/burst_clock.h"

#include <gtest/gtest.h>

#include <random>

namespace gpuprof::spool {
namespace {

/// A 2.5 GHz counter, and a clock that takes 30 ns to read.
struct FakeTime {
  static inline double nanoseconds = 0;
  static inline double counter = 0;
  static inline double slew = 1;
  static inline double interruption = 0;
  static inline int clock_reads = 0;

  static void pass(double time) {
    nanoseconds += time * slew;
    counter += time * 2.5;
  }
  static uint64_t ticks() { return static_cast<uint64_t>(counter); }
  static Timestamp clock() {
    ++clock_reads;
    pass(15 + interruption);
    const auto time = static_cast<Timestamp>(nanoseconds);
    pass(15);
    return time;
  }
};

TEST(BurstClock, FollowsTheKernelThroughSlewsInterruptionsAndSuspension) {
  constexpr int kReads = 1'000'000;
  std::mt19937 random(1);
  BurstClock<FakeTime> clock(true);
  FakeTime::pass(1e12);
  FakeTime::clock_reads = 0;
  Timestamp latest = 0;
  for (int i = 0; i < kReads; ++i) {
    FakeTime::pass(
        static_cast<double>(random() % 10'000 == 0 ? random() % 5'000'000 : random() % 200));
    FakeTime::interruption = random() % 20 == 0 ? 3000 : 0;
    if (i % 50'000 == 0) FakeTime::slew = FakeTime::slew > 1 ? 0.9995 : 1.0005;
    if (i % 170'000 == 0) FakeTime::counter += i % 340'000 == 0 ? 1e9 : -1e9;
    const double before = FakeTime::nanoseconds;
    const Timestamp time = clock.now();
    ASSERT_GE(time, latest);
    ASSERT_GE(static_cast<double>(time), before - 20);
    ASSERT_LE(static_cast<double>(time), FakeTime::nanoseconds + 20);
    latest = time;
  }
  EXPECT_LT(FakeTime::clock_reads, kReads / 10);
}

TEST(BurstClock, LeavesAnUnsteadyCounterAlone) {
  BurstClock<FakeTime> clock(false);
  FakeTime::clock_reads = 0;
  for (int i = 0; i < 100'000; ++i) clock.now();
  EXPECT_EQ(FakeTime::clock_reads, 100'000);
}

}  // namespace
}  // namespace gpuprof::spool
