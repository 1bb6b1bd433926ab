#pragma once

#include <optional>
#include <string_view>

#include "model/trace.h"

namespace gpuprof::analysis::replay {

/// Why a replay of the trace would mislead, and what to do instead.
std::optional<std::string_view> obstacle_to_replay(const Trace& trace);

}  // namespace gpuprof::analysis::replay
