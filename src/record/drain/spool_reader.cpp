#include "record/drain/spool_reader.h"

#include "base/containers/lists.h"
#include "base/containers/sorting.h"

namespace gpuprof::spool {
namespace {

constexpr size_t kBacklogChunks = 64;

/// Nothing if `bytes` do not start with a whole record.
[[gnu::always_inline]] inline std::optional<std::string_view> take_record(std::string_view& bytes) {
  const auto header = peek<RecordHeader>(bytes);
  if (!header || header->size < sizeof(RecordHeader) || padded(header->size) > bytes.size())
    return std::nullopt;
  const std::string_view record(bytes.data(), header->size);
  bytes.remove_prefix(padded(record.size()));
  return record;
}

/// Gives the whole record once its last fragment has come.
std::optional<std::string_view> reassemble(std::string_view record, std::string& so_far) {
  const auto fragment = take<FragmentRecord>(record);
  if (!fragment) return std::nullopt;
  if (fragment->offset == 0) so_far.clear();
  if (fragment->offset != so_far.size()) return std::nullopt;
  so_far += record;
  const auto header = peek<RecordHeader>(so_far);
  return header && header->size == so_far.size() ? std::optional<std::string_view>(so_far)
                                                 : std::nullopt;
}

}  // namespace

// Each step looks at the spool after those whose findings depend on it: an event comes after its
// definitions, its process's slot and its window's edge, and nothing comes after a death.
size_t Reader::pass(Consumer& consumer, bool look_for_deaths) {
  if (look_for_deaths) find_deaths();
  std::vector<uint32_t> dead;
  for (const auto& [serial, writer] : living_) {
    if (writer.gone_at != 0) dead.push_back(serial);
  }
  const std::vector<ChunkView> events = snapshot(false);
  const std::vector<ChunkView> definitions = snapshot(true);
  admit_processes(consumer);
  read_edges(consumer);
  size_t size = read_chunks(definitions, consumer);
  size += read_chunks(events, consumer);
  consumer.on_pass_end();
  for (const uint32_t serial : dead) {
    const Writer& writer = ended_.insert(living_.extract(serial)).position->second;
    ProcessRecord process = describe(writer);
    const Timestamp exited_at = spool_.slot(writer.slot).exited_at;
    process.ended_at = exited_at != 0 ? exited_at : writer.gone_at;
    process.cut_off = exited_at == 0 ? 1 : 0;
    consumer.on_process(process);
  }
  return size;
}

std::vector<Reader::ChunkView> Reader::snapshot(bool definitions) const {
  std::vector<ChunkView> chunks;
  const uint32_t limit = std::min(spool_.header().chunk_limit.load(), spool_.chunk_count());
  for (uint32_t index = 0; index < limit; ++index) {
    const ChunkInfo& info = spool_.info(index);
    const uint32_t progress = info.progress.load(std::memory_order_acquire);
    if (progress != 0 && (info.stream == kDefinitionStream) == definitions) {
      chunks.push_back({{info.owner, info.stream}, info.sequence, index, progress, info.tid});
    }
  }
  sort_by(chunks, [](const ChunkView& chunk) { return std::pair(chunk.key, chunk.sequence); });
  return chunks;
}

void Reader::admit_processes(Consumer& consumer) {
  std::vector<Writer> newcomers;
  const uint32_t limit = std::min<uint32_t>(spool_.header().slot_limit, kMaxProcesses);
  for (uint32_t index = 0; index < limit; ++index) {
    const ProcessSlot& slot = spool_.slot(index);
    if (slot.state != ProcessSlot::kLive || living_.contains(slot.identity.serial) ||
        ended_.contains(slot.identity.serial))
      continue;
    newcomers.push_back({index, slot.identity});
  }
  sort_by(newcomers, [](const Writer& writer) { return writer.identity.serial; });
  for (const Writer& newcomer : newcomers) {
    const ProcessIdentity& identity = newcomer.identity;
    for (auto& [serial, earlier] : living_) {
      if (earlier.gone_at == 0 && replaces(identity, earlier.identity))
        earlier.gone_at = identity.started_at;
    }
    consumer.on_process(describe(living_[identity.serial] = newcomer));
  }
}

void Reader::find_deaths() {
  for (auto& [serial, writer] : living_) {
    if (writer.gone_at == 0 && is_gone(writer.identity, descriptor_)) writer.gone_at = read_clock();
  }
}

void Reader::read_edges(Consumer& consumer) {
  Header& header = spool_.header();
  WindowEdges& edges = header.edges;
  // An edge that is being written may already have shaped the events that were just seen.
  constexpr int kAttempts = 100;
  for (int attempt = 0; attempt < kAttempts && edges.claimed != edges.published; ++attempt)
    sleep_for(kMillisecond / 10);
  const uint32_t published = edges.published;
  // If it stays so, its writer has died, and must not block the window for good.
  constexpr int kMostStuckPasses = 50;
  stuck_passes_ = edges.claimed != published && published == next_edge_ ? stuck_passes_ + 1 : 0;
  if (stuck_passes_ >= kMostStuckPasses) {
    if (!header.settings.always_timed) header.paused_at = published % 2 == 0 ? read_clock() : 0;
    edges.claimed = published;
  }
  if (published - next_edge_ > WindowEdges::kCapacity) return consumer.on_damage();
  for (; next_edge_ != published; ++next_edge_)
    consumer.on_window_edge(next_edge_ % 2 == 0, edges.times[next_edge_ % WindowEdges::kCapacity]);
}

size_t Reader::read_chunks(const std::vector<ChunkView>& chunks, Consumer& consumer) {
  size_t total = 0;
  for (const ChunkView& chunk : chunks) {
    if (!living_.contains(chunk.key.process)) continue;
    Cursor& cursor = cursors_[chunk.key];
    if (chunk.sequence != cursor.sequence) continue;
    const uint32_t size = std::min<uint32_t>(chunk.progress & ChunkInfo::kSizeMask, kChunkSize);
    if (size > cursor.offset) {
      const std::string_view bytes(spool_.data(chunk.index) + cursor.offset, size - cursor.offset);
      if (!read_records(chunk, bytes, cursor, consumer)) consumer.on_damage();
      cursor.offset = size;
      total += bytes.size();
    }
    if ((chunk.progress & ChunkInfo::kSealed) == 0) continue;
    ++cursor.sequence;
    cursor.offset = 0;
    read_chunks_.push_back(chunk.index);
    if ((chunk.progress & ChunkInfo::kLast) != 0) {
      ended_streams_.push_back(chunk.key);
      consumer.on_stream_end(chunk.key);
    }
    if (read_chunks_.size() % kBacklogChunks == 0) consumer.on_backlog();
  }
  return total;
}

bool Reader::read_records(const ChunkView& chunk, std::string_view bytes, Cursor& cursor,
                          Consumer& consumer) {
  const auto deliver = [&](std::string_view record) {
    if (chunk.key.stream == kDefinitionStream)
      return consumer.on_definition(chunk.key.process, record);
    consumer.on_event(chunk.key, chunk.tid, record);
  };
  while (!bytes.empty()) {
    constexpr size_t kReadAhead = 1024;
    __builtin_prefetch(bytes.data() + kReadAhead);
    const std::optional<std::string_view> record = take_record(bytes);
    if (!record) return false;
    if (type_of(*record) != RecordType::kFragment) [[likely]] {
      deliver(*record);
    } else if (const auto whole = reassemble(*record, cursor.fragments)) {
      deliver(*whole);
      cursor.fragments = std::string();
    }
  }
  return true;
}

ProcessRecord Reader::describe(const Writer& writer) const {
  const ProcessSlot& slot = spool_.slot(writer.slot);
  ProcessRecord process{
      {RecordType::kProcess, sizeof(ProcessRecord)}, slot.uses_cupti, writer.identity, 0, 0, {}};
  std::copy(slot.tallies.begin(), slot.tallies.end(), process.tallies.begin());
  return process;
}

void Reader::report_processes(Consumer& consumer) const {
  for (const auto& [serial, writer] : living_) consumer.on_process(describe(writer));
}

std::vector<BlockedCall> Reader::blocked_calls(std::optional<uint32_t> process) const {
  std::vector<BlockedCall> calls;
  const uint32_t limit = std::min(spool_.header().call_limit.load(), spool_.call_capacity());
  for (uint32_t index = 0; index < limit; ++index) {
    const CallInProgress& call = spool_.call(index);
    const Timestamp start = call.start;
    if (start == 0) continue;
    const BlockedCall seen{call.owner, call.tid,         call.source, call.library_kind,
                           call.name,  call.correlation, start};
    const bool is_wanted = process ? seen.process == process : living_.contains(seen.process);
    if (is_wanted && call.start == start) calls.push_back(seen);
  }
  return calls;
}

bool Reader::has_slot(uint32_t serial) const {
  const uint32_t limit = std::min<uint32_t>(spool_.header().slot_limit, kMaxProcesses);
  for (uint32_t index = 0; index < limit; ++index) {
    const ProcessSlot& slot = spool_.slot(index);
    if (slot.state == ProcessSlot::kLive && slot.identity.serial == serial) return true;
  }
  return false;
}

// Nobody frees their chunks, so they are all still there.
uint64_t Reader::stray_records() const {
  uint64_t records = 0;
  for (const ChunkView& chunk : snapshot(false)) {
    if (living_.contains(chunk.key.process) || has_slot(chunk.key.process)) continue;
    std::string_view bytes(spool_.data(chunk.index),
                           std::min<size_t>(chunk.progress & ChunkInfo::kSizeMask, kChunkSize));
    while (take_record(bytes)) ++records;
  }
  return records;
}

void Reader::free_room_of_ended() {
  for (uint32_t index = 0; index < spool_.chunk_count(); ++index) {
    if (ended_.contains(spool_.info(index).owner)) read_chunks_.push_back(index);
  }
  sort_by(read_chunks_, std::identity());
  read_chunks_.erase(std::unique(read_chunks_.begin(), read_chunks_.end()), read_chunks_.end());
  const uint32_t limit = std::min(spool_.header().call_limit.load(), spool_.call_capacity());
  for (uint32_t index = 0; index < limit; ++index) {
    CallInProgress& call = spool_.call(index);
    if (!ended_.contains(call.owner)) continue;
    call.start = 0;
    call.owner = 0;
  }
}

void Reader::release() {
  const bool frees_anything = has_releasable();
  if (!ended_.empty()) free_room_of_ended();
  for (const uint32_t index : read_chunks_) {
    spool_.info(index).progress.store(0, std::memory_order_relaxed);
    spool_.info(index).owner.store(0, std::memory_order_release);
  }
  for (const StreamKey key : ended_streams_) cursors_.erase(key);
  for (const auto& [serial, writer] : ended_) {
    cursors_.erase(cursors_.lower_bound({serial, 0}), cursors_.upper_bound({serial, UINT32_MAX}));
    spool_.slot(writer.slot).state = ProcessSlot::kFree;
  }
  read_chunks_.clear();
  ended_streams_.clear();
  ended_.clear();
  spool_.header().edges.consumed = next_edge_;
  if (frees_anything) ++spool_.header().releases;
}

std::vector<int32_t> Reader::living_pids() const {
  return mapped(living_, [](const auto& entry) { return entry.second.identity.pid; });
}

std::vector<int32_t> Reader::pids_awaiting_flush(uint32_t request) const {
  std::vector<int32_t> pids;
  for (const auto& [serial, writer] : living_) {
    const ProcessSlot& slot = spool_.slot(writer.slot);
    if (slot.uses_cupti != 0 && slot.flushes_served < request) pids.push_back(writer.identity.pid);
  }
  return pids;
}

bool Reader::awaits_gpu_times() const {
  return std::ranges::any_of(living_, [this](const auto& entry) {
    return spool_.slot(entry.second.slot).tallies[kPendingGpuTimes] > 0;
  });
}

// What has been read but not released is still in the spool, so its cursor is saved too, and tells
// the next reader to skip it.
void Reader::serialize(Archive& archive) { archive(next_edge_, cursors_, living_, ended_); }

}  // namespace gpuprof::spool
