#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace gpuprof {

/// Finds the last value of a list that is at least some bound, in logarithmic time. It holds only
/// the largest of each block, and of each block of those; `value_at(i)` gives the list's own.
class LastAtLeast {
 public:
  static constexpr size_t kNotFound = SIZE_MAX;

  void push_back(int64_t value) {
    for (size_t level = 0, size = ++size_;; ++level, size /= kBlock) {
      if (level == levels_.size()) levels_.emplace_back();
      std::vector<int64_t>& largest = levels_[level];
      if ((size - 1) % kBlock == 0) largest.push_back(value);
      value = largest.back() = std::max(largest.back(), value);
      if (size % kBlock != 0) return;
    }
  }

  /// Among the first `count`.
  template <class ValueAt>
  size_t find(size_t count, int64_t bound, const ValueAt& value_at, size_t level = 0) const {
    const auto search = [&](size_t first, size_t end) {
      while (end-- > first) {
        if ((level == 0 ? value_at(end) : levels_[level - 1][end]) >= bound) return end;
      }
      return kNotFound;
    };
    const size_t found = search(count - count % kBlock, count);
    if (found != kNotFound || count < kBlock) return found;
    const size_t block = find(count / kBlock, bound, value_at, level + 1);
    return block == kNotFound ? block : search(block * kBlock, (block + 1) * kBlock);
  }

 private:
  static constexpr size_t kBlock = 16;

  size_t size_ = 0;
  std::vector<std::vector<int64_t>> levels_;
};

}  // namespace gpuprof
