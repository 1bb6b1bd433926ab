#include "analysis/compare/confidence.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace gpuprof::analysis {
namespace {

/// For k up to half of m * n, the chance that at most k of the pairs of two like samples are in
/// one order: the distribution of Mann and Whitney's U.
std::vector<double> pair_count_chances(size_t m, size_t n) {
  constexpr size_t kMostExactPairs = 900;
  std::vector<double> chances(m * n / 2 + 1);
  if (m * n > kMostExactPairs && std::min(m, n) > 10) {
    const auto pairs = static_cast<double>(m * n);
    const double deviation = std::sqrt(pairs * static_cast<double>(m + n + 1) / 12);
    for (size_t k = 0; k < chances.size(); ++k) {
      const double below = pairs / 2 - static_cast<double>(k) - 0.5;
      chances[k] = std::erfc(below / deviation / std::numbers::sqrt2) / 2;
    }
    return chances;
  }
  // The coefficients of a Gaussian binomial count the orders that give each U.
  const auto [fewer, more] = std::minmax(m, n);
  chances[0] = 1;
  for (size_t i = 1; i <= fewer; ++i) {
    for (size_t k = chances.size(); k-- > more + i;) chances[k] -= chances[k - more - i];
    for (size_t k = i; k < chances.size(); ++k) chances[k] += chances[k - i];
    for (double& chance : chances) chance *= static_cast<double>(i) / static_cast<double>(more + i);
  }
  for (size_t k = 1; k < chances.size(); ++k) chances[k] += chances[k - 1];
  return chances;
}

/// Leaves out as many values at each end as `risk` allows. `chances[k]` is the risk of k.
std::optional<Bounds> trim_to_risk(std::vector<double> values, const std::vector<double>& chances,
                                   double risk) {
  const auto is_below = [](double chance, double limit) { return chance < limit * (1 - 1e-9); };
  if (!is_below(chances[0], kRisk)) return std::nullopt;
  size_t left_out = 0;
  while (left_out + 1 < chances.size() && is_below(chances[left_out + 1], risk)) ++left_out;
  std::ranges::sort(values);
  return Bounds{values[left_out], values[values.size() - 1 - left_out], 1 - 2 * chances[left_out]};
}

}  // namespace

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::optional<Bounds> ratio_bounds(std::span<const double> base, std::span<const double> next,
                                   size_t checks) {
  std::vector<double> ratios;
  for (const double before : base) {
    for (const double after : next)
      ratios.push_back(before == after ? 1 : before > 0 ? after / before : HUGE_VAL);
  }
  return trim_to_risk(std::move(ratios), pair_count_chances(base.size(), next.size()),
                      kRisk / static_cast<double>(checks));
}

std::optional<Bounds> median_bounds(std::vector<double> values) {
  const auto count = static_cast<double>(values.size());
  std::vector<double> chances;
  // In logarithms, since 2 to the count can overflow.
  double term = -count * std::numbers::ln2;
  for (size_t k = 0; k <= values.size() / 2; ++k) {
    chances.push_back((k > 0 ? chances.back() : 0) + std::exp(term));
    term += std::log((count - static_cast<double>(k)) / static_cast<double>(k + 1));
  }
  return trim_to_risk(std::move(values), chances, kRisk);
}

}  // namespace gpuprof::analysis
