#pragma once

// Confidence intervals from the order of the values alone, so that they hold for any distribution.

#include <optional>
#include <span>
#include <vector>

namespace gpuprof::analysis {

/// Each bound is on the wrong side of the truth with a chance below this.
inline constexpr double kRisk = 0.1;

struct Bounds {
  double low = 0;
  double high = 0;
  /// The chance that the truth lies between them. Few values allow only a few such chances.
  double confidence = 0;
};

double median_of(std::vector<double> values);

/// The factor by which `next` is larger than `base`: the Hodges-Lehmann interval, which inverts
/// the Mann-Whitney test. Nothing if the values are too few for kRisk. For one of many `checks`
/// the risk is divided among them, as far as the number of values allows.
std::optional<Bounds> ratio_bounds(std::span<const double> base, std::span<const double> next,
                                   size_t checks = 1);

/// The median of what the values were drawn from, by the sign test. Nothing if they are too few.
std::optional<Bounds> median_bounds(std::vector<double> values);

}  // namespace gpuprof::analysis
