#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/compare/digest.h"

namespace gpuprof::analysis {

enum class Trend : uint8_t { kSame, kNoise, kGrew, kShrank, kNew, kGone };

std::string_view trend_key(Trend trend);

struct Change {
  Subject subject{};
  std::string name = {};
  Trend trend = Trend::kSame;
  /// Zero on the side that lacks it.
  Amount base = {};
  Amount next = {};
  /// How far the time could differ by chance, if its spread could be measured.
  std::optional<double> noise = std::nullopt;

  double delta() const { return next.time - base.time; }
  std::optional<double> percent() const {
    return base.time > 0 ? std::optional(100 * delta() / base.time) : std::nullopt;
  }
  bool is_real() const { return trend != Trend::kSame && trend != Trend::kNoise; }
};

struct Comparison {
  struct Side {
    std::string path;
    size_t steps = 0;
    /// The region that marks them, if one does.
    std::string step_region;
    /// The share of the GPUs' spans in which they were busy, in percent.
    std::optional<double> utilization;
  };
  Side base;
  Side next;
  /// True if the amounts are those of a mean step after the warm-up.
  bool is_per_step = false;
  /// Why the two may not be comparable, and peer copies that became staged.
  std::vector<std::string> warnings;
  /// Kernels, graphs, copies and memsets. These three lists leave out what is the same, and have
  /// the largest effect first and noise last.
  std::vector<Change> work;
  std::vector<Change> regions;
  std::vector<Change> findings;
  std::vector<Change> totals;
};

enum class Basis : uint8_t { kPerStepIfCountsDiffer, kWholeRun };

Comparison compare(const Digest& base, const Digest& next, Basis basis);

}  // namespace gpuprof::analysis
