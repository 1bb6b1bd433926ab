#pragma once

#include "analysis/graphics/frames.h"

namespace gpuprof::analysis {

/// Gives each moment of each frame to one of its parts.
void divide_frames(const Trace& trace, std::vector<FrameSeries>& all);

}  // namespace gpuprof::analysis
