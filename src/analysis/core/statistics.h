#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace gpuprof::analysis {

struct Summary {
  int64_t count = 0;
  int64_t total = 0;
  int64_t min = 0;
  int64_t max = 0;
  double mean = 0;
  double median = 0;
  /// The sample form (n - 1); zero for one value.
  double deviation = 0;
};

/// Reorders `values`.
Summary summarize(std::span<int64_t> values);

/// Interpolates between the two nearest values. Reorders `values`, which must not be empty.
double quantile(std::span<int64_t> values, double fraction);

/// Collects values for groups numbered 0, 1, 2...
class Samples {
 public:
  void add(uint32_t group, int64_t value) {
    if (group >= groups_.size()) groups_.resize(group + 1);
    groups_[group].push_back(value);
  }

  std::span<std::vector<int64_t>> by_group() { return groups_; }

  /// It gives up its values.
  std::vector<Summary> summaries(size_t group_count);

 private:
  std::vector<std::vector<int64_t>> groups_;
};

inline double percent(int64_t part, int64_t whole) {
  return whole == 0 ? 0 : 100.0 * static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace gpuprof::analysis
