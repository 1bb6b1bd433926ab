#pragma once

#include <map>
#include <tuple>

#include "model/trace.h"

namespace gpuprof {

/// Finds a trace's processes, threads, GPUs and streams by the numbers that a file uses for them,
/// and adds those that are new.
class Identities {
 public:
  explicit Identities(TraceFacts& trace) : trace_(trace) {}

  /// `key` is whatever tells processes apart in the file.
  ProcessId process(int64_t key, int64_t pid);
  ThreadId thread(ProcessId process, int64_t tid);
  GpuId gpu(uint32_t number);
  StreamId stream(Stream stream);

  const ProcessId* find_process(int64_t key) const { return find_value(processes_, key); }

 private:
  TraceFacts& trace_;
  std::map<int64_t, ProcessId> processes_;
  std::map<std::pair<ProcessId, int64_t>, ThreadId> threads_;
  std::map<uint32_t, GpuId> gpus_;
  std::map<std::tuple<ProcessId, uint32_t, uint32_t, uint32_t, uint32_t>, StreamId> streams_;
};

}  // namespace gpuprof
