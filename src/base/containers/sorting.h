#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace gpuprof {

/// A stable sort. It is fastest for events, which files hold in order, in order of their ends, or
/// in a few such runs one after another. Insertion orders each run, and then the runs are merged.
template <class T, class Less>
void sort_with(std::vector<T>& items, Less less) {
  constexpr size_t kLongestMove = 32;
  T* const at = items.data();
  std::vector<size_t> runs = {0};
  for (size_t next = 1; next < items.size(); ++next) {
    size_t to = next;
    while (to > runs.back() && next - to < kLongestMove && less(at[next], at[to - 1])) --to;
    if (next - to == kLongestMove) runs.push_back(next);
    if (to == next || next == runs.back()) continue;
    T moved = std::move(at[next]);
    for (size_t i = next; i > to; --i) at[i] = std::move(at[i - 1]);
    at[to] = std::move(moved);
  }
  for (size_t width = 1; width < runs.size(); width *= 2) {
    for (size_t left = 0; left + width < runs.size(); left += 2 * width) {
      T* right = at + runs[left + width];
      T* const end = at + (left + 2 * width < runs.size() ? runs[left + 2 * width] : items.size());
      // Only from where they overlap.
      T* out = std::upper_bound(at + runs[left], right, *right, less);
      for (T& item : std::vector<T>(std::move_iterator(out), std::move_iterator(right))) {
        while (right != end && less(*right, item)) *out++ = std::move(*right++);
        *out++ = std::move(item);
      }
    }
  }
}

/// Least `key(item)` first, with ties left in place.
template <class T>
void sort_by(std::vector<T>& items, auto key) {
  sort_with(items, [&](const T& a, const T& b) { return key(a) < key(b); });
}
template <class T>
void sort_largest_first(std::vector<T>& items, auto key) {
  sort_with(items, [&](const T& a, const T& b) { return key(b) < key(a); });
}

/// The numbers 0 to count-1, sorted by `key`.
template <class Id = uint32_t>
std::vector<Id> ids_by(size_t count, auto key) {
  std::vector<Id> ids(count);
  for (size_t i = 0; i < count; ++i) ids[i] = static_cast<Id>(i);
  sort_by(ids, key);
  return ids;
}

/// The index of std::partition_point, found in a few steps if it is near `hint`.
size_t partition_point_near(const auto& items, size_t hint, auto is_before) {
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

}  // namespace gpuprof
