#pragma once

#include "analysis/graphics/frames.h"

namespace gpuprof::analysis {

/// Gives each moment of each frame to one of its parts.
void divide_frames(const Trace& trace, std::vector<FrameSeries>& all);

/// How some frames' time in one part divides. Both are of the average frame.
struct PartDetail {
  std::map<StringId, Nanos> calls;
  /// For the GPU's work, the regions that it ran meanwhile. Otherwise those that the thread was in.
  std::map<RegionId, Nanos> regions;
};

PartDetail detail_of(const Analysis& analysis, const FrameSeries& series,
                     std::span<const TimedFrame> frames, FramePart part);

/// With its time. `none` if there is no entry.
template <class Key>
std::pair<Key, Nanos> longest_of(const std::map<Key, Nanos>& times, Key none = {}) {
  const auto longest =
      std::ranges::max_element(times, {}, [](auto& entry) { return entry.second; });
  return longest != times.end() ? std::pair(longest->first, longest->second)
                                : std::pair(none, Nanos(0));
}

}  // namespace gpuprof::analysis
