#pragma once

#include "analysis/core/analysis.h"
#include "analysis/steps/steps.h"

namespace gpuprof::analysis {

// Whether a program's presents are its main loop, or only a splash screen or a view of its result.

/// True if `loop` is another loop than that of `frames`, and takes longer.
bool outweighs_frames(const Trace& trace, const HostSteps& loop, const HostSteps& frames);

/// True if there are frames, and neither such a loop nor other CUDA work outweighs them.
bool presents_are_main_loop(const Analysis& analysis);

/// For a diagnosis without frames: how to ask about those that the trace has, if it has any.
std::string advice_on_frames_set_aside(const Analysis& analysis);

}  // namespace gpuprof::analysis
