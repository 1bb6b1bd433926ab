#pragma once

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

}  // namespace gpuprof::machine
