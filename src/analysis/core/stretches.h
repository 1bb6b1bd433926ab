#pragma once

// Time on one thread, in stretches that are in order and do not overlap.

#include <span>
#include <vector>

#include "events/interval.h"

namespace gpuprof::analysis {

template <class Value>
struct Stretch {
  Interval time;
  Value value;
};

/// Those that cover some of `time`, or hold it if it is an instant.
template <class Item>
std::span<const Item> during(const std::vector<Item>& stretches, Interval time) {
  const auto first = std::ranges::partition_point(
      stretches, [&](const Item& each) { return each.time.end <= time.start; });
  return {first, std::partition_point(first, stretches.end(), [&](const Item& each) {
            return each.time.start < time.end || each.time.start <= time.start;
          })};
}

/// Cuts nested intervals into stretches, each with the value of the innermost. They must come
/// outer first.
template <class Value>
class Flattener {
 public:
  /// The value of the interval that holds `time`, or null.
  const Value* advance(Nanos time) {
    for (; !open_.empty() && open_.back().time.end <= time; open_.pop_back())
      emit_until(open_.back().time.end);
    return open_.empty() ? nullptr : &open_.back().value;
  }

  /// One that outlasts the interval around it, as rounding makes some do, is cut to fit.
  void add(Interval time, Value value) {
    if (advance(time.start) != nullptr) {
      emit_until(time.start);
      time.end = std::min(time.end, open_.back().time.end);
    }
    at_ = time.start;
    open_.push_back({time, value});
  }

  std::vector<Stretch<Value>> finish() && {
    advance(Nanos::max());
    return std::move(stretches_);
  }

 private:
  void emit_until(Nanos end) {
    if (at_ < end) stretches_.push_back({{at_, end}, open_.back().value});
    at_ = end;
  }

  std::vector<Stretch<Value>> open_;
  std::vector<Stretch<Value>> stretches_;
  Nanos at_{};
};

}  // namespace gpuprof::analysis
