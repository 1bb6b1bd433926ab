#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace gpuprof::analysis {

/// A stable sort for events, which files hold in order, or in order of their ends. Insertion
/// handles those in linear time; anything else falls back on merging.
template <class T, class Less>
void sort_nearly_sorted(std::vector<T>& items, Less less) {
  constexpr size_t kMovesPerItem = 16;
  size_t moves_left = items.size() * kMovesPerItem;
  for (size_t next = 1; next < items.size(); ++next) {
    size_t at = next;
    while (at > 0 && less(items[next], items[at - 1])) {
      if (moves_left-- == 0) return std::stable_sort(items.begin(), items.end(), less);
      --at;
    }
    if (at != next) std::rotate(&items[at], &items[next], &items[next] + 1);
  }
}

/// The index of std::partition_point, found in a few steps if it is near `hint`.
template <class T, class Before>
size_t partition_point_near(const std::vector<T>& items, size_t hint, Before is_before) {
  size_t low = std::min(hint, items.size());
  size_t high = low;
  for (size_t step = 1; low > 0 && !is_before(items[low - 1]); step *= 2) {
    high = low - 1;
    low -= std::min(low, step);
  }
  for (size_t step = 1; high < items.size() && is_before(items[high]); step *= 2) {
    low = high + 1;
    high = std::min(high + step, items.size());
  }
  return std::partition_point(items.data() + low, items.data() + high, is_before) - items.data();
}

/// The numbers 0 to count-1, ordered by `less`, with ties left in place.
template <class Id = uint32_t, class Less>
std::vector<Id> sorted_ids(size_t count, Less less) {
  std::vector<Id> ids(count);
  for (size_t i = 0; i < count; ++i) ids[i] = static_cast<Id>(i);
  sort_nearly_sorted(ids, less);
  return ids;
}

}  // namespace gpuprof::analysis
