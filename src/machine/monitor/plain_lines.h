#pragma once

#include "machine/monitor/watch.h"

namespace gpuprof::machine {

/// The latest readings for a pipe or a log: a line for each GPU, and one for each process.
std::string plain_lines(const WatchedGpus& gpus, WallTime time);

/// The same as JSON: a line for each GPU, which holds its processes.
std::string json_lines(const WatchedGpus& gpus, WallTime time);

}  // namespace gpuprof::machine
