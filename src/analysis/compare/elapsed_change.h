#pragma once

#include "analysis/compare/causes.h"
#include "analysis/compare/confidence.h"
#include "analysis/compare/digest.h"

namespace gpuprof::analysis {

enum class Basis : uint8_t { kStepIfAlike, kWholeRun };

/// Whether the program got slower, and why.
struct ElapsedChange {
  enum class Measure : uint8_t { kMedianStep, kMeanStep, kRun };
  enum class Clock : uint8_t { kGpu, kGpuAndTail, kRanges, kRecording };
  enum class Verdict : uint8_t { kSame, kSlower, kFaster };

  /// Times are in nanoseconds, and with repeats are medians.
  struct Side {
    int64_t time = 0;
    /// Of each repeat.
    std::vector<double> times = {};
    double whole_run = 0;
    /// Below 1 for the one of two equally long recordings that held more work.
    double scale = 1;
    /// The repeat with the median time.
    const Digest* typical = nullptr;
    /// Of that one: its loop if the measure is a step, and what was measured.
    const LoopTiming* loop = nullptr;
    const Period* period = nullptr;

    /// Of all its steps, without start-up.
    double total() const {
      return static_cast<double>(time) * (loop != nullptr ? static_cast<double>(loop->steps) : 1);
    }
  };

  Measure measure = Measure::kRun;
  Clock clock = Clock::kGpu;
  Side base;
  Side next;
  Verdict verdict = Verdict::kSame;
  /// Of next over base. Set if there are enough repeats.
  std::optional<Bounds> bounds;
  std::vector<Cause> causes;

  bool is_per_step() const { return measure != Measure::kRun; }
  bool has_repeats() const { return base.times.size() > 1 || next.times.size() > 1; }
  int64_t delta() const { return next.time - base.time; }
  std::optional<double> percent() const {
    if (base.time == 0) return next.time == 0 ? std::optional(0.0) : std::nullopt;
    return 100 * static_cast<double>(delta()) / static_cast<double>(base.time);
  }
};

/// Times whose ratio is within this are the same.
inline constexpr double kSameWithin = 1.02;

/// The result points into the runs.
ElapsedChange compare_elapsed(const Runs& base, const Runs& next, Basis basis);

}  // namespace gpuprof::analysis
