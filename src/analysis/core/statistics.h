#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/packed.h"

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

/// Collects values for groups numbered 0, 1, 2..., with no allocation per group.
class Samples {
 public:
  void add(uint32_t group, int64_t value) {
    groups_.push_back(group);
    unsorted_.push_back(value);
  }

  /// The values of each group. They live in this object.
  std::vector<std::span<int64_t>> by_group(size_t group_count);

  std::vector<Summary> summaries(size_t group_count);

 private:
  PackedInts groups_;
  PackedInts unsorted_;
  std::vector<int64_t> values_;
};

inline double percent(int64_t part, int64_t whole) {
  return whole == 0 ? 0 : 100.0 * static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace gpuprof::analysis
