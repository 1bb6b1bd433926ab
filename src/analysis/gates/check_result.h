#pragma once

#include <span>

#include "analysis/compare/confidence.h"
#include "analysis/compare/digest.h"

namespace gpuprof::analysis {

/// Only kFail fails a gate.
enum class Outcome : uint8_t {
  kFail,
  /// The repeats are too few or too noisy to tell.
  kUnsure,
  /// Over its limit, but excused.
  kNote,
  kPass,
};

/// How one limit, or one check of the capture, came out.
struct CheckResult {
  std::string table;
  std::string name;
  std::string limit;
  Outcome outcome = Outcome::kFail;
  /// What was found, for people.
  std::string message = {};
  std::optional<size_t> line = std::nullopt;
  /// In nanoseconds, bytes, a count or percent. With repeats, medians.
  std::optional<double> measured = std::nullopt;
  std::optional<double> baseline = std::nullopt;
  std::optional<double> allowed = std::nullopt;
};

inline size_t count_outcomes(std::span<const CheckResult> results, Outcome outcome) {
  return std::ranges::count(results, outcome, &CheckResult::outcome);
}

/// A value that is exactly at its limit passes, whatever the rounding of the percentage.
inline bool exceeds(double value, double limit) { return value > limit * (1 + 1e-12); }

/// It fails only if all of the interval is beyond the limit.
inline Outcome judge_bounds(const std::optional<Bounds>& bounds, double limit,
                            bool is_floor = false) {
  if (!bounds) return Outcome::kUnsure;
  const auto is_beyond = [&](double value) {
    return is_floor ? exceeds(limit, value) : exceeds(value, limit);
  };
  return is_beyond(bounds->low) != is_beyond(bounds->high) ? Outcome::kUnsure
         : is_beyond(bounds->low)                          ? Outcome::kFail
                                                           : Outcome::kPass;
}

inline std::string describe_confidence(const Bounds& bounds) {
  return fmt::format("with {:.0f}% confidence", std::min(99.0, 100 * bounds.confidence));
}

/// "+1.2% to +9.0% with 85% confidence"
inline std::string describe_ratio_bounds(const Bounds& bounds) {
  return fmt::format("{:+.1f}% to {:+.1f}% {}", 100 * (bounds.low - 1), 100 * (bounds.high - 1),
                     describe_confidence(bounds));
}

}  // namespace gpuprof::analysis
