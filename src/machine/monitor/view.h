#pragma once

#include "machine/monitor/screen.h"
#include "machine/monitor/watch.h"

namespace gpuprof::machine {

/// The lines of the live view. A GPU gets a panel if all of them fit, and otherwise a line.
std::vector<std::string> render_view(const WatchedGpus& gpus, const std::string& title,
                                     ScreenSize size, bool has_color);

}  // namespace gpuprof::machine
