#include "inject/nvtx/nvtx_events.h"

#include "base/text/utf8.h"

namespace gpuprof::collector {
namespace {

// A range's id is a counter and these flags.
constexpr uint64_t kIsRecorded = uint64_t{1} << 48;
constexpr uint64_t kIsTrigger = uint64_t{1} << 49;

std::atomic<uint32_t> last_range = 0;

}  // namespace

bool write_rich_event(ThreadState& thread, spool::RecordType type, spool::NvtxRecord record,
                      Domain domain, Message message) noexcept {
  // What Python's nvtx sends for every range.
  if (message.has_attributes && message.registered.id != 0 && message.payloads.empty()) {
    record.flags = spool::NvtxRecord::kHasAttributes;
    struct {
      spool::NvtxRecord record;
      spool::NvtxAttributes attributes;
    } const both{record, message.attributes};
    return thread.stream.write(type, both);
  }
  try {
    std::string& tail = thread.scratch;
    tail.clear();
    if (message.has_attributes) {
      record.flags |= spool::NvtxRecord::kHasAttributes;
      spool::append_bytes(tail, message.attributes);
    }
    if (!message.payloads.empty()) {
      record.flags |= spool::NvtxRecord::kHasPayloads;
      append_payloads(tail, domain, message.payloads);
    }
    const size_t name_start = tail.size();
    tail += message.text.substr(0, spool::kMaxStringSize + 1);
    for (const wchar_t* at = message.wide_text; at != nullptr && *at != L'\0'; ++at)
      append_utf8(tail, static_cast<char32_t>(*at));
    tail.resize(name_start +
                thread.process->bounded(std::string_view(tail).substr(name_start)).size());
    return thread.stream.write(type, record, tail);
  } catch (const std::exception&) {
    attachment.header->count(spool::kEventsWithoutMemory);
    return false;
  }
}

bool fires_trigger(Message message) noexcept {
  bool matches = message.registered.is_trigger != 0 || is_trigger_name(message.text);
  if (message.wide_text != nullptr)
    matches = shielded([&] { return is_trigger_name(to_utf8(message.wide_text)); });
  return matches && fire_trigger();
}

bool add_nesting(ThreadState& thread, Domain domain) noexcept {
  return shielded_slow_path([&] {
    thread.nestings.resize(domain.index + 1);
    return true;
  });
}

nvtxRangeId_t start_range(Domain domain, const Message& message) noexcept {
  const uint32_t key = last_range.fetch_add(1, std::memory_order_relaxed) + 1;
  nvtxRangeId_t id = key;
  if (domain.is_watched != 0 && fires_trigger(message)) id |= kIsTrigger;
  const ThreadScope thread;
  if (thread && write_event(*thread, spool::RecordType::kStart, domain, key, message))
    id |= kIsRecorded;
  return id;
}

void end_range(Domain domain, nvtxRangeId_t id, const Message& message) noexcept {
  // A made-up id goes on as one that no range has, and so is counted as a surplus end.
  if ((id & ~(kIsRecorded | kIsTrigger)) > UINT32_MAX) id = kIsRecorded;
  if ((id & kIsRecorded) != 0) {
    // nvtxRangeEnd() can end a range of any domain.
    domain.is_excluded = 0;
    if (const ThreadScope thread; thread)
      write_event(*thread, spool::RecordType::kEnd, domain, static_cast<uint32_t>(id), message);
  }
  if ((id & kIsTrigger) != 0) release_trigger();
}

void mark(Domain domain, const Message& message) noexcept {
  if (const ThreadScope thread; thread)
    write_event(*thread, spool::RecordType::kMark, domain, 0, message);
}

}  // namespace gpuprof::collector
