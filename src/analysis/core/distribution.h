#pragma once

#include <map>

#include "analysis/core/statistics.h"

namespace gpuprof::analysis {

/// Any number of values in bounded room. Merging gives the same in any order and grouping.
class Distribution {
 public:
  void add(int64_t value);
  void merge(const Distribution& other);

  /// Exact but for the median.
  Summary summary() const;
  /// Within 1%. There must be some values.
  double quantile(double fraction) const;

  void serialize(auto& archive) { archive(count_, total_, squares_, buckets_); }

 private:
  struct Bucket {
    int64_t count = 0;
    int64_t min = INT64_MAX;
    int64_t max = INT64_MIN;

    void merge(const Bucket& other);
  };

  /// The one at this place among the sorted values.
  double value_at(int64_t place) const;

  int64_t count_ = 0;
  int64_t total_ = 0;
  __uint128_t squares_ = 0;
  /// By a value's first eight bits and its length.
  std::map<int32_t, Bucket> buckets_;
};

}  // namespace gpuprof::analysis
