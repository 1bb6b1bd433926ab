#pragma once

// What TraceWriter takes to describe a run. Times count from the start of the trace.

#include <optional>
#include <string_view>

#include "model/recording.h"
#include "storage/trace_file/global_id.h"

namespace gpuprof::storage {

/// A thread of a process that has this rank in MPI_COMM_WORLD.
struct MpiRankRow {
  GlobalId thread;
  int64_t rank;
};

struct MetricNameRow {
  int64_t type;
  int64_t metric;
  std::string_view name;
};

struct ProcessRow {
  GlobalId id{};
  std::string_view name;
  std::optional<int64_t> rank;
  ProcessDetails details;
};

struct ThreadRow {
  GlobalId thread;
  StringId name;
  std::optional<int64_t> priority;
};

/// The GPU that a process knows as `device`.
struct DeviceRow {
  GlobalId process;
  uint32_t device;
  uint32_t gpu;
};

struct StreamNameRow {
  GlobalId process;
  uint32_t device;
  uint32_t context;
  uint32_t stream;
  std::string_view name;
};

}  // namespace gpuprof::storage
