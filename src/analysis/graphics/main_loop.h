#pragma once

#include "analysis/core/analysis.h"
#include "analysis/steps/steps.h"

namespace gpuprof::analysis {

// Whether a program's presents are its main loop, or only a splash screen or a view of its result.

/// True if `loop` is another loop than that of `frames`, and takes longer.
bool outweighs_frames(const Trace& trace, const HostSteps& loop, const HostSteps& frames);

/// True if neither such a loop nor other CUDA work outweighs them. There must be frames.
bool presents_are_main_loop(const Analysis& analysis);

/// For a diagnosis without frames: how to get one of those that the trace has. Empty if it has
/// none.
std::string advice_on_frames_set_aside(const Analysis& analysis);

}  // namespace gpuprof::analysis
