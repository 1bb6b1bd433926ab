#pragma once

#include <cmath>
#include <cstdint>

#include "inject/spool/clock.h"

namespace gpuprof::hooks {

/// Turns a GPU's timestamps into our time. Its counter has a period of its own, drifts against
/// ours, and wraps around after `bits` bits.
class GpuClock {
 public:
  constexpr GpuClock() = default;
  constexpr GpuClock(double period, uint32_t bits)
      : nominal_period_(period), period_(period), unused_bits_(64 - bits) {}

  bool is_set() const { return is_set_; }
  bool needs_calibration(spool::Timestamp now) const {
    return !is_set_ || now - anchor_.time > kCalibrationInterval;
  }

  /// The counter read `ticks` at `time`.
  void calibrate(uint64_t ticks, spool::Timestamp time) {
    if (!is_set_) rate_start_ = {ticks, time};
    if (time - rate_start_.time >= kRateSpan) {
      const double measured = static_cast<double>(time - rate_start_.time) /
                              static_cast<double>(ticks_since(rate_start_, ticks, time));
      // A larger difference means that the GPU was powered down, and its counter stopped.
      if (std::abs(measured / nominal_period_ - 1) < kMostDrift) period_ = measured;
      rate_start_ = {ticks, time};
    }
    anchor_ = {ticks, time};
    is_set_ = true;
  }

  /// Calibrates by the quickest of a few calls of `read`, which gives the counter's value or
  /// nothing.
  void calibrate_with(auto read, auto now) {
    spool::Timestamp quickest = INT64_MAX;
    Reading best;
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const spool::Timestamp before = now();
      const auto ticks = read();
      const spool::Timestamp taken = now() - before;
      if (ticks && taken < quickest) best = {*ticks, before + (quickest = taken) / 2};
    }
    if (quickest != INT64_MAX) calibrate(best.ticks, best.time);
  }

  /// For a counter that the host cannot read: the GPU reached `ticks` within these times.
  void bound(uint64_t ticks, spool::Timestamp earliest, spool::Timestamp latest) {
    const spool::Timestamp time = is_set_ ? to_time(ticks, earliest) : earliest;
    anchor_ = {ticks, time < earliest ? earliest : time > latest ? latest : time};
    is_set_ = true;
  }

  /// `near` must be within half a turn of the counter from the true time.
  spool::Timestamp to_time(uint64_t ticks, spool::Timestamp near) const {
    return anchor_.time +
           std::llround(static_cast<double>(ticks_since(anchor_, ticks, near)) * period_);
  }

 private:
  struct Reading {
    uint64_t ticks = 0;
    spool::Timestamp time = 0;
  };
  static constexpr int64_t kCalibrationInterval = 100 * spool::kMillisecond;
  static constexpr int64_t kRateSpan = spool::kSecond;
  static constexpr double kMostDrift = 0.002;
  static constexpr int kAttempts = 3;

  int64_t ticks_since(Reading from, uint64_t ticks, spool::Timestamp near) const {
    const int64_t expected = std::llround(static_cast<double>(near - from.time) / period_);
    const uint64_t error = ticks - from.ticks - static_cast<uint64_t>(expected);
    return expected + (static_cast<int64_t>(error << unused_bits_) >> unused_bits_);
  }

  double nominal_period_ = 1;
  double period_ = 1;
  uint32_t unused_bits_ = 0;
  Reading anchor_;
  Reading rate_start_;
  bool is_set_ = false;
};

}  // namespace gpuprof::hooks
