#pragma once

#include "analysis/graphics/frames.h"

namespace gpuprof::analysis {

/// The series' frames must have their parts.
std::vector<Stutter> find_stutters(const Analysis& analysis, const FrameSeries& series);

}  // namespace gpuprof::analysis
