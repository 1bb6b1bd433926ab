#include "analysis/core/statistics.h"

#include <algorithm>
#include <cmath>

#include "base/text/units.h"

namespace gpuprof::analysis {

double quantile(std::span<int64_t> values, double fraction) {
  const double position = fraction * static_cast<double>(values.size() - 1);
  const auto lower = values.begin() + static_cast<ptrdiff_t>(position);
  std::nth_element(values.begin(), lower, values.end());
  const double weight = position - std::floor(position);
  const auto low = static_cast<double>(*lower);
  if (weight == 0) return low;
  return low + weight * (static_cast<double>(*std::min_element(lower + 1, values.end())) - low);
}

Summary summarize(std::span<int64_t> values) {
  if (values.empty()) return {};
  Summary summary{.count = static_cast<int64_t>(values.size()), .min = values[0], .max = values[0]};
  for (const int64_t value : values) {
    add_to(summary.total, value);
    summary.min = std::min(summary.min, value);
    summary.max = std::max(summary.max, value);
  }
  summary.mean = static_cast<double>(summary.total) / static_cast<double>(summary.count);
  double squares = 0;
  for (const int64_t value : values) {
    const double distance = static_cast<double>(value) - summary.mean;
    squares += distance * distance;
  }
  if (summary.count > 1)
    summary.deviation = std::sqrt(squares / static_cast<double>(summary.count - 1));
  summary.median = quantile(values, 0.5);
  return summary;
}

std::vector<Summary> Samples::summaries(size_t group_count) {
  std::vector<Summary> result(group_count);
  std::ranges::transform(groups_, result.begin(), summarize);
  groups_ = {};
  return result;
}

}  // namespace gpuprof::analysis
