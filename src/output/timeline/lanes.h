#pragma once

#include <cstdint>
#include <functional>
#include <queue>
#include <vector>

#include "events/interval.h"

namespace gpuprof::output {

// Both take intervals in outer_first order and give the lowest lane that has room.

/// For intervals that have nothing to do with each other, and so should not look nested.
class FlatLanes {
 public:
  uint32_t place(Interval time) {
    for (; !busy_.empty() && busy_.top().first <= time.start; busy_.pop())
      free_.push(busy_.top().second);
    if (free_.empty()) free_.push(count_++);
    const uint32_t lane = free_.top();
    free_.pop();
    busy_.emplace(time.end, lane);
    return lane;
  }

 private:
  template <class T>
  using MinHeap = std::priority_queue<T, std::vector<T>, std::greater<>>;

  MinHeap<std::pair<Nanos, uint32_t>> busy_;
  MinHeap<uint32_t> free_;
  uint32_t count_ = 0;
};

/// An interval may lie within another of its lane.
class NestingLanes {
 public:
  uint32_t place(Interval time) {
    for (uint32_t lane = 0; lane < kMostNesting; ++lane) {
      if (lane == open_ends_.size()) open_ends_.emplace_back();
      std::vector<Nanos>& ends = open_ends_[lane];
      while (!ends.empty() && ends.back() <= time.start) ends.pop_back();
      if (ends.empty() || ends.back() >= time.end) {
        ends.push_back(time.end);
        return lane;
      }
    }
    return kMostNesting + rest_.place(time);
  }

 private:
  /// Each is tried in turn, so more would take quadratic time.
  static constexpr uint32_t kMostNesting = 64;

  std::vector<std::vector<Nanos>> open_ends_;
  FlatLanes rest_;
};

}  // namespace gpuprof::output
