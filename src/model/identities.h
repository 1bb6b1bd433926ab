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
  ProcessId process(int64_t key, int64_t pid) {
    return find_or_add(processes_, key, trace_.processes, Process{.pid = pid});
  }
  ThreadId thread(ProcessId process, int64_t tid) {
    return find_or_add(threads_, {process, tid}, trace_.threads, Thread{process, tid});
  }
  GpuId gpu(uint32_t number) {
    return find_or_add(gpus_, number, trace_.gpus, Gpu{.number = number});
  }
  StreamId stream(Stream one) {
    const std::tuple key(one.process, one.device, one.context, one.green_context, one.number);
    return find_or_add(streams_, key, trace_.streams, one);
  }

  const ProcessId* find_process(int64_t key) const { return find_value(processes_, key); }

 private:
  template <class Key, class Id>
  static Id find_or_add(std::map<Key, Id>& known, const Key& key, auto& table, const auto& value) {
    const auto [entry, is_new] = known.try_emplace(key);
    return is_new ? entry->second = table.add(value) : entry->second;
  }

  TraceFacts& trace_;
  std::map<int64_t, ProcessId> processes_;
  std::map<std::pair<ProcessId, int64_t>, ThreadId> threads_;
  std::map<uint32_t, GpuId> gpus_;
  std::map<std::tuple<ProcessId, uint32_t, uint32_t, uint32_t, uint32_t>, StreamId> streams_;
};

}  // namespace gpuprof
