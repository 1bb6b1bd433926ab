#pragma once

#include "analysis/replay/schedule.h"
#include "events/cuda_calls.h"

namespace gpuprof::analysis::replay {

/// An outermost call with all that is nested in it, a loop of polls, or one end of an MPI call.
struct HostCall {
  Interval time;
  CallId id = kNone<CallId>;
  ThreadId thread{};
  StringId name{};
  CallPurpose purpose = CallPurpose::kOtherCuda;
  /// Its operations, in HostCalls::ops.
  uint32_t first_op = 0;
  uint32_t op_count = 0;
  const Schedule::Ordering* ordering = nullptr;
  bool is_mpi_end = false;
  bool is_async = false;
  bool waits_for_device = false;
  /// The GPU is to call the host back.
  bool asks_for_callback = false;
  /// When its thread makes the next call.
  Nanos next_start = kTimeLimit;
};

struct HostCalls {
  /// In order of their starts. Those that are quick and order nothing are left out.
  std::vector<HostCall> calls;
  std::vector<OpId> ops;
  std::vector<OpId> ops_without_launch;
};

HostCalls list_host_calls(const Schedule& schedule, const Piece& piece);

}  // namespace gpuprof::analysis::replay
