#pragma once

#include "model/identities.h"
#include "storage/trace_file/global_id.h"
#include "storage/trace_file/string_table.h"

namespace gpuprof::storage {

/// A trace's processes, threads, GPUs and streams, by the numbers that a trace file has for them.
class StoredIdentities : public Identities {
 public:
  /// Reads the GPUs, and the processes that gpuprof recorded.
  StoredIdentities(const SqliteFile& file, TraceFacts& trace);

  ProcessId process_of(GlobalId id) {
    const GlobalId key = process_part(id);
    return process(static_cast<int64_t>(key), key == kUnknownProcess ? -1 : pid_of(id));
  }

  /// Replaces the file's numbers in the batch's columns by the trace's ids.
  void renumber(Batch& batch);

  /// nsys lists every process on the machine, so only those that were met are named.
  void read_names(const StringTable& strings, const std::map<GlobalId, StringId>& thread_names);

 private:
  void read_gpus();
  void renumber_streams(Batch& batch);
  /// The GPU that a process knows as `device`.
  GpuId gpu_of(GlobalId owner, uint32_t device);
  Process* known_process(ColumnCursor id);
  Thread* known_thread(GlobalId id);

  const SqliteFile& file_;
  TraceFacts& facts_;
  /// By a process's id, or in nsys's table a bare pid, and its number for the GPU.
  std::map<std::pair<GlobalId, uint32_t>, uint32_t> gpu_numbers_;
  DenseMap<int64_t, ThreadId> thread_ids_;
  /// For other events, and for GPU work.
  std::array<DenseMap<std::array<int64_t, 5>, StreamId>, 2> stream_ids_;
  std::map<std::pair<ProcessId, uint32_t>, uint32_t> context_devices_;
};

}  // namespace gpuprof::storage
