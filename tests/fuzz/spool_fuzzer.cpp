// A spool that the target has written over. The input is a list of records: a type, a size and a
// body. One of type 0 goes into the chunk as it is, with no header.

#include <sys/mman.h>

#include "inject/spool/writer.h"
#include "record/drain/recorder.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace gpuprof;
  constexpr uint32_t kChunks = 2;
  const size_t spool_size = spool::Spool::file_size(kChunks);
  void* memory =
      mmap(nullptr, spool_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const spool::Spool spool(memory, kChunks);
  const spool::Producer producer(spool, "", {.pid = 1}, nullptr);
  spool.header().chunk_limit = kChunks;
  spool.header().edges.claimed = spool.header().edges.published = 1;

  std::array<std::string, kChunks> chunks;
  for (std::string_view rest(reinterpret_cast<const char*>(data), std::min<size_t>(size, 8192));
       rest.size() >= 2;) {
    const auto type = static_cast<spool::RecordType>(static_cast<uint8_t>(rest[0]) % 34);
    const std::string_view body = rest.substr(2, static_cast<uint8_t>(rest[1]));
    rest.remove_prefix(2 + body.size());
    std::string& chunk =
        chunks.at(type >= spool::RecordType::kString ? spool::kDefinitionStream : 1);
    if (type != spool::RecordType{})
      spool::append_bytes(
          chunk, spool::RecordHeader{
                     type, static_cast<uint32_t>(sizeof(spool::RecordHeader) + body.size())});
    chunk.append(body).resize(spool::padded(chunk.size()));
  }
  for (uint32_t i = 0; i < kChunks; ++i) {
    spool.info(i).owner = producer.slot().identity.serial;
    spool.info(i).stream = i;
    spool.info(i).progress =
        chunks.at(i).copy(spool.data(i), spool::kChunkSize) | spool::ChunkInfo::kSealed;
  }

  const ScratchFolder scratch;
  record::RunPlan plan;
  plan.stem = scratch / "trace";
  record::WorkFolder folder = *record::WorkFolder::create(plan.stem);
  record::Recorder live(folder, plan, spool);
  live.drain(false);
  // Through the checkpoint, so that it is fuzzed too.
  record::Recorder recovered(folder, plan, spool);
  recovered.resume();
  recovered.open_window()->close(recovered.last_event_time());
  recovered.finish(1);
  munmap(memory, spool_size);
  return 0;
}
