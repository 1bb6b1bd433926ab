#include "analysis/compare/noise.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gpuprof::analysis {
namespace {

constexpr size_t kFewestForSpread = 3;

}  // namespace

std::optional<double> Variance::error_of_sum(size_t count) const {
  // What happened once or twice has no spread, however many steps lacked it.
  if (count_ < kFewestForSpread) return std::nullopt;
  const auto n = static_cast<double>(std::max(count, count_));
  return std::sqrt(std::max(0.0, squares_ - sum_ * sum_ / n) * n / (n - 1));
}

std::optional<double> paired_error(std::span<const int64_t> base, std::span<const int64_t> next) {
  const double base_sum = std::accumulate(base.begin(), base.end(), 0.0);
  if (base.size() != next.size() || base_sum <= 0) return std::nullopt;
  const double factor = std::accumulate(next.begin(), next.end(), 0.0) / base_sum;
  Variance residuals;
  for (size_t i = 0; i < base.size(); ++i)
    residuals.add(static_cast<double>(next[i]) - factor * static_cast<double>(base[i]));
  return residuals.error_of_sum();
}

std::optional<double> least_error(std::optional<double> a, std::optional<double> b) {
  return a && b ? std::min(a, b) : a ? a : b;
}

}  // namespace gpuprof::analysis
