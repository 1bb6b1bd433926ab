#pragma once

#include <optional>
#include <string>

#include "analysis/replay/forecast.h"

namespace gpuprof::analysis::replay {

/// KIND:PATTERN=FACTOR
struct SpeedUp {
  enum class Kind : uint8_t { kKernel, kRegion, kCopy, kHost, kCommunication };
  static constexpr auto kKinds =
      std::to_array<std::string_view>({"kernel", "region", "copy", "host", "communication"});

  /// Throws if the text is not of that form.
  explicit SpeedUp(std::string_view text);

  Kind kind{};
  std::string pattern;
  double factor = 1;
};

struct WhatIf {
  struct Matched {
    int64_t ops = 0;
    Nanos gpu_time{};
    Nanos host_time{};
  };

  /// From the first launch to the end of the last GPU operation.
  Nanos measured{};
  Nanos replayed{};
  Nanos predicted{};
  /// One for each speed-up.
  std::vector<Matched> matched;
  std::optional<Steps> steps;
  std::optional<Nanos> predicted_step = std::nullopt;
  Pace pace = {};
};

/// Throws if the trace has no GPU work, or if a speed-up matches nothing. The trace must have
/// kReplayParts.
WhatIf what_if(const Analysis& analysis, const std::vector<SpeedUp>& speed_ups);

}  // namespace gpuprof::analysis::replay
