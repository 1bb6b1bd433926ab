#pragma once

#include <map>

#include "model/identities.h"
#include "storage/trace_file/event_tables.h"

namespace gpuprof::storage {

/// Identities by the numbers that a trace file has for them.
class StoredIdentities : public Identities {
 public:
  using Identities::Identities;

  ProcessId process_of(GlobalId id) {
    const GlobalId key = process_part(id);
    return process(static_cast<int64_t>(key), key == kUnknownProcess ? -1 : pid_of(id));
  }
  ThreadId thread_of(GlobalId id) { return thread(process_of(id), tid_of(id)); }

  /// `owner` is a process's id, or in nsys's table a bare pid.
  void map_device(GlobalId owner, uint32_t device, uint32_t number) {
    gpu_numbers_[{owner, device}] = number;
  }
  /// The GPU that a process knows as `device`.
  GpuId gpu_of(GlobalId owner, uint32_t device) {
    for (const GlobalId key : {process_part(owner), GlobalId{pid_of(owner)}}) {
      if (const auto found = gpu_numbers_.find({key, device}); found != gpu_numbers_.end())
        return gpu(found->second);
    }
    return gpu(device);
  }

 private:
  std::map<std::pair<GlobalId, uint32_t>, uint32_t> gpu_numbers_;
};

}  // namespace gpuprof::storage
