#include "model/identities.h"

namespace gpuprof {
namespace {

template <class Map, class Table>
auto find_or_add(Map& known, const typename Map::key_type& key, Table& table,
                 const typename Table::value_type& value) {
  const auto [entry, is_new] = known.try_emplace(key);
  if (is_new) entry->second = table.add(value);
  return entry->second;
}

}  // namespace

ProcessId Identities::process(int64_t key, int64_t pid) {
  return find_or_add(processes_, key, trace_.processes, {.pid = pid});
}

ThreadId Identities::thread(ProcessId process, int64_t tid) {
  return find_or_add(threads_, {process, tid}, trace_.threads, {.process = process, .tid = tid});
}

GpuId Identities::gpu(uint32_t number) {
  return find_or_add(gpus_, number, trace_.gpus, {.number = number});
}

StreamId Identities::stream(Stream stream) {
  return find_or_add(
      streams_,
      {stream.process, stream.device, stream.context, stream.green_context, stream.number},
      trace_.streams, stream);
}

}  // namespace gpuprof
