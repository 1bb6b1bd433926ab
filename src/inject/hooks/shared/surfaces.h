#pragma once

#include <algorithm>

#include "inject/hooks/shared/word_map.h"
#include "inject/runtime/graphics_api.h"

namespace gpuprof::hooks {

/// Past the most that are told apart, the rest count as one.
inline collector::Surface& surface_of(uint64_t handle) {
  static constexpr size_t kMostSurfaces = 1024;
  static constinit std::array<collector::Surface, kMostSurfaces + 1> surfaces{};
  static constinit WordMap<12> numbers;
  static constinit std::atomic<size_t> count = 0;
  return surfaces[numbers.get(~handle, [] { return std::min(++count, kMostSurfaces); })];
}

}  // namespace gpuprof::hooks
