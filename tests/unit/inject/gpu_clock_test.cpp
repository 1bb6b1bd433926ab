#include "inject/hooks/shared/gpu_clock.h"

#include <gtest/gtest.h>

#include <optional>

namespace gpuprof::hooks {
namespace {

using spool::kMillisecond;
using spool::kSecond;
using spool::Timestamp;

constexpr Timestamp kBoot = 5000 * kSecond;

/// A counter that says its period is `period`, and runs `drift` faster than that.
struct MadeUpGpu {
  double period;
  uint32_t bits;
  uint64_t first;
  double drift = 0;

  uint64_t at(Timestamp time) const {
    const auto ticks =
        static_cast<uint64_t>(static_cast<double>(time - kBoot) * (1 + drift) / period);
    return (first + ticks) & (UINT64_MAX >> (64 - bits));
  }
};

class GpuClockTest : public testing::TestWithParam<MadeUpGpu> {};

TEST_P(GpuClockTest, GivesTheTrueTimeThroughManyTurnsOfTheCounter) {
  const MadeUpGpu gpu = GetParam();
  GpuClock clock(gpu.period, gpu.bits);
  for (Timestamp now = kBoot + kSecond; now < kBoot + 30 * kSecond; now += 17 * kMillisecond) {
    if (clock.needs_calibration(now)) clock.calibrate(gpu.at(now), now);
    const Timestamp ran = now - 40 * kMillisecond;
    // Until the rate has been measured, the drift of 100 ms shows.
    const double slack = now < kBoot + 3 * kSecond ? 110e6 * std::abs(gpu.drift) : 0;
    ASSERT_NEAR(clock.to_time(gpu.at(ran), ran - 5 * kMillisecond), ran,
                2 * gpu.period + 2 + slack);
  }
}

INSTANTIATE_TEST_SUITE_P(Counters, GpuClockTest,
                         testing::Values(MadeUpGpu{1, 64, 0},
                                         MadeUpGpu{1, 64, UINT64_MAX - 2 * kSecond},
                                         MadeUpGpu{1, 30, 12345, 100e-6},
                                         MadeUpGpu{52.0833, 36, (1ULL << 36) - 99'000'000, -50e-6},
                                         MadeUpGpu{10, 48, 1ULL << 47, 500e-6}));

TEST(GpuClock, WorkThatIsReadManyTurnsLaterGoesByWhenItWasSubmitted) {
  const MadeUpGpu gpu{1, 32, 7};
  GpuClock clock(1, 32);
  clock.calibrate(gpu.at(kBoot + 60 * kSecond), kBoot + 60 * kSecond);
  EXPECT_EQ(clock.to_time(gpu.at(kBoot + kSecond), kBoot), kBoot + kSecond);
}

TEST(GpuClock, ACounterThatStoppedForAWhileKeepsItsPeriod) {
  GpuClock clock(1, 64);
  clock.calibrate(0, kBoot);
  clock.calibrate(kSecond, kBoot + 10 * kSecond);
  EXPECT_EQ(clock.to_time(kSecond + 1000, kBoot + 10 * kSecond), kBoot + 10 * kSecond + 1000);
}

TEST(GpuClock, AReadingThatWasInterruptedIsNotUsed) {
  Timestamp now = kBoot;
  int reads = 0;
  const auto read = [&] {
    const auto ticks = static_cast<uint64_t>((now += 500) - kBoot);
    now += ++reads == 2 ? 500 : kMillisecond;
    return std::optional(ticks);
  };
  GpuClock clock(1, 64);
  clock.calibrate_with(read, [&] { return now; });
  EXPECT_EQ(clock.to_time(kSecond, now), kBoot + kSecond);
}

TEST(GpuClock, WithoutCalibrationTheQuickestStartSetsTheOffset) {
  const MadeUpGpu gpu{1, 64, 99};
  GpuClock clock(1, 64);
  Timestamp submitted = kBoot;
  for (const Timestamp latency : {900'000, 20'000, 400'000}) {
    submitted += 10 * kMillisecond;
    clock.bound(gpu.at(submitted + latency), submitted, submitted + 5 * kMillisecond);
  }
  EXPECT_EQ(clock.to_time(gpu.at(submitted + 400'000), submitted), submitted + 380'000);
}

}  // namespace
}  // namespace gpuprof::hooks
