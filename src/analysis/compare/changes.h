#pragma once

// How the summed times of kernels, copies, regions and findings differ between two sides.

#include "analysis/compare/digest.h"

namespace gpuprof::analysis {

enum class Trend : uint8_t { kSame, kNoise, kGrew, kShrank, kNew, kGone };

std::string_view trend_key(Trend trend);

struct Change {
  Subject subject{};
  std::string name = {};
  std::string key = {};
  Trend trend = Trend::kSame;
  /// Zero on the side that lacks it. With repeats, the medians.
  Amount base = {};
  Amount next = {};
  /// The time in each repeat.
  std::vector<double> base_times = {};
  std::vector<double> next_times = {};
  /// How far the time could differ by chance, if its spread could be measured.
  std::optional<double> noise = std::nullopt;

  double delta() const { return next.time - base.time; }
  std::optional<double> percent() const {
    return base.time > 0 ? std::optional(100 * delta() / base.time) : std::nullopt;
  }
  bool is_real() const { return trend != Trend::kSame && trend != Trend::kNoise; }
};

/// Which amounts are set against each other.
struct Footing {
  /// Those of a mean step after the warm-up.
  bool is_per_step = false;
  double base_scale = 1;
  double next_scale = 1;

  bool operator==(const Footing&) const = default;
};

struct Changes {
  /// Kernels, graphs, copies and memsets. These three lists leave out what is the same, and have
  /// the largest effect first and noise last.
  std::vector<Change> work;
  std::vector<Change> regions;
  std::vector<Change> findings;
  std::vector<Change> totals;
};

Changes find_changes(const Runs& base, const Runs& next, Footing footing);

}  // namespace gpuprof::analysis
