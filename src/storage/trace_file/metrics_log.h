#pragma once

#include <string>
#include <vector>

#include "model/trace.h"
#include "storage/sqlite/database.h"

namespace gpuprof::storage {

/// A trace of device metrics alone. It is whole after every add(), however the program ends.
class MetricsLog : Pinned {
 public:
  /// The recording's wall_clock_origin is time zero.
  MetricsLog(const std::string& path, bool overwrite, const Recording& recording,
             const std::vector<Gpu>& gpus);
  ~MetricsLog();

  /// One for each of the GPUs, in their order.
  void add(Nanos time, const std::vector<MetricValues>& samples);

 private:
  Database database_;
  std::vector<uint32_t> gpu_numbers_;
};

}  // namespace gpuprof::storage
