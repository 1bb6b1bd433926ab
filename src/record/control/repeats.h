#pragma once

#include "record/control/session.h"

namespace gpuprof::record {

/// Records the program `count` times, each from the state that gpuprof inherited, to NAME.1.sqlite
/// and so on. Stops after a run that fails or is asked to quit, and gives that run's status.
SessionResult run_repeats(CaptureOptions options, size_t count);

}  // namespace gpuprof::record
