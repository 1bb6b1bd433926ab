#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace gpuprof::analysis {

/// A stable sort for events, which files hold in order, in order of their ends, or in a few such
/// runs one after another. Insertion orders each run, and then the runs are merged.
template <class T, class Less>
void sort_nearly_sorted(std::vector<T>& items, Less less) {
  constexpr size_t kLongestMove = 32;
  std::vector<size_t> runs = {0};
  for (size_t next = 1; next < items.size(); ++next) {
    size_t at = next;
    while (at > runs.back() && next - at < kLongestMove && less(items[next], items[at - 1])) --at;
    if (next - at == kLongestMove) {
      runs.push_back(next);
    } else if (at != next) {
      std::rotate(&items[at], &items[next], &items[next] + 1);
    }
  }
  for (size_t width = 1; width < runs.size(); width *= 2) {
    for (size_t left = 0; left + width < runs.size(); left += 2 * width) {
      T* middle = &items[runs[left + width]];
      T* end =
          items.data() + (left + 2 * width < runs.size() ? runs[left + 2 * width] : items.size());
      // Only where they overlap.
      std::inplace_merge(std::upper_bound(&items[runs[left]], middle, *middle, less), middle,
                         std::lower_bound(middle, end, middle[-1], less), less);
    }
  }
}

/// The index of std::partition_point, found in a few steps if it is near `hint`.
template <class List, class Before>
size_t partition_point_near(const List& items, size_t hint, Before is_before) {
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
  while (low < high) {
    const size_t middle = low + (high - low) / 2;
    is_before(items[middle]) ? low = middle + 1 : high = middle;
  }
  return low;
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
