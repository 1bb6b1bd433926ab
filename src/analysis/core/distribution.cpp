#include "analysis/core/distribution.h"

#include <bit>
#include <cmath>

#include "base/text/units.h"

namespace gpuprof::analysis {

void Distribution::Bucket::merge(const Bucket& other) {
  count += other.count;
  min = std::min(min, other.min);
  max = std::max(max, other.max);
}

void Distribution::add(int64_t value) {
  constexpr int kBitsKept = 8;
  const auto size = static_cast<uint64_t>(std::max<int64_t>(value, 0));
  const int dropped = std::max(static_cast<int>(std::bit_width(size)) - kBitsKept, 0);
  buckets_[dropped << kBitsKept | static_cast<int32_t>(size >> dropped)].merge({1, value, value});
  ++count_;
  add_to(total_, value);
  squares_ += __uint128_t{size} * size;
}

void Distribution::merge(const Distribution& other) {
  for (const auto& [key, bucket] : other.buckets_) buckets_[key].merge(bucket);
  count_ += other.count_;
  add_to(total_, other.total_);
  squares_ += other.squares_;
}

double Distribution::value_at(int64_t place) const {
  for (const auto& [key, bucket] : buckets_) {
    if (place < bucket.count)
      return std::lerp(
          static_cast<double>(bucket.min), static_cast<double>(bucket.max),
          static_cast<double>(place) / static_cast<double>(std::max<int64_t>(bucket.count - 1, 1)));
    place -= bucket.count;
  }
  return 0;
}

double Distribution::quantile(double fraction) const {
  const double position = fraction * static_cast<double>(count_ - 1);
  const auto lower = static_cast<int64_t>(position);
  return std::lerp(value_at(lower), value_at(std::min(lower + 1, count_ - 1)),
                   position - std::floor(position));
}

Summary Distribution::summary() const {
  if (buckets_.empty()) return {};
  const auto count = static_cast<long double>(count_);
  const auto total = static_cast<long double>(total_);
  const long double spread =
      std::max(static_cast<long double>(squares_) - total * total / count, 0.0L);
  return {count_,
          total_,
          buckets_.begin()->second.min,
          buckets_.rbegin()->second.max,
          static_cast<double>(total_) / static_cast<double>(count_),
          quantile(0.5),
          count_ > 1 ? static_cast<double>(std::sqrt(spread / (count - 1))) : 0};
}

}  // namespace gpuprof::analysis
