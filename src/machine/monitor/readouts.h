#pragma once

#include "machine/monitor/screen.h"
#include "machine/monitor/watch.h"

namespace gpuprof::machine {

/// What nvidia-smi pmon's -s and -o choose.
struct PmonColumns {
  bool usage = true;
  bool memory = false;
  bool date = false;
  bool time = false;
};

std::string pmon_header(const PmonColumns& columns);
std::string pmon_rows(const PmonColumns& columns, const WatchedGpus& gpus, WallTime time);

/// The latest readings for a pipe or a log: a line for each GPU, and one for each process.
std::string plain_lines(const WatchedGpus& gpus, WallTime time);

/// The same as JSON: a line for each GPU, which holds its processes.
std::string json_lines(const WatchedGpus& gpus, WallTime time);

/// The lines of the live view. A GPU gets a panel if all of them fit, and otherwise a line.
std::vector<std::string> render_view(const WatchedGpus& gpus, const std::string& title,
                                     ScreenSize size, bool has_color);

}  // namespace gpuprof::machine
