#pragma once

// The fast path: no lock, allocation or system call per event. It is inline so that each hook is
// compiled for the one kind of message that it takes.

#include <cstddef>

#include "inject/nvtx/nvtx_payloads.h"
#include "inject/runtime/thread_state.h"
#include "inject/runtime/window_trigger.h"

namespace gpuprof::collector {

/// What the program says of an event.
struct Message {
  std::string_view text = {};
  const wchar_t* wide_text = nullptr;
  RegisteredString registered = {};
  bool has_attributes = false;
  spool::NvtxAttributes attributes = {};
  Payloads payloads = {};

  bool is_plain() const {
    return wide_text == nullptr && !has_attributes && payloads.empty() &&
           text.size() <= spool::kMaxStringSize;
  }
};

inline Message message_of(const char* text) { return {.text = to_utf8(text)}; }
inline Message message_of(const wchar_t* text) { return {.wide_text = text}; }

inline Message message_of(const nvtxPayloadData_t* payloads, size_t count) {
  return {.payloads = payloads != nullptr ? Payloads(payloads, count) : Payloads()};
}

[[gnu::always_inline]] inline Message message_of(const nvtxEventAttributes_t* given) {
  if (given == nullptr) return {};
  nvtxEventAttributes_t whole{};
  if (given->size < sizeof whole) [[unlikely]] {
    std::memcpy(&whole, given, given->size);
    given = &whole;
  }
  Message message;
  if (given->messageType == NVTX_MESSAGE_TYPE_ASCII) message.text = to_utf8(given->message.ascii);
  if (given->messageType == NVTX_MESSAGE_TYPE_UNICODE) message.wide_text = given->message.unicode;
  if (given->messageType == NVTX_MESSAGE_TYPE_REGISTERED)
    message.registered = std::bit_cast<RegisteredString>(given->message.registered);
  int32_t payload_type = given->payloadType;
  if (payload_type == static_cast<int32_t>(NVTX_PAYLOAD_TYPE_EXT)) {
    message.payloads = message_of(std::bit_cast<const nvtxPayloadData_t*>(given->payload.ullValue),
                                  std::max(given->reserved0, 0))
                           .payloads;
    payload_type = NVTX_PAYLOAD_UNKNOWN;
  }
  const bool has_color = given->colorType == NVTX_COLOR_ARGB;
  message.has_attributes =
      given->category != 0 || has_color || payload_type != NVTX_PAYLOAD_UNKNOWN;
  message.attributes = {given->category, given->color, has_color ? 1U : 0U, payload_type,
                        given->payload.ullValue};
  return message;
}

bool write_rich_event(ThreadState& thread, spool::RecordType type, spool::NvtxRecord record,
                      Domain domain, Message message) noexcept;
bool fires_trigger(Message message) noexcept;
bool add_nesting(ThreadState& thread, Domain domain) noexcept;

[[gnu::always_inline]] inline bool write_event(ThreadState& thread, spool::RecordType type,
                                               Domain domain, uint32_t key,
                                               const Message& message) {
  if (domain.is_excluded != 0) return false;
  // Before the clock is read, so that paging a chunk in does not count as part of the range.
  if (type == spool::RecordType::kPush || type == spool::RecordType::kStart)
    thread.stream.make_room(2 * sizeof(spool::NvtxRecord) + sizeof(spool::NvtxAttributes) +
                            message.text.size());
  const spool::Timestamp time = thread.event_time();
  const auto fill = [&](spool::NvtxRecord& record) {
    record.domain = domain.id;
    record.flags = 0;
    record.time = time;
    record.key = key;
    record.string = message.registered.id;
  };
  if (message.is_plain()) return thread.stream.emplace<spool::NvtxRecord>(type, message.text, fill);
  spool::NvtxRecord record{};
  fill(record);
  return write_rich_event(thread, type, record, domain, message);
}

inline constexpr int kNoRange = -1;

[[gnu::always_inline]] inline int push_range(Domain domain, const Message& message) {
  const ThreadScope thread;
  if (!thread || (domain.index >= thread->nestings.size() && !add_nesting(*thread, domain)))
    return kNoRange;
  Nesting& nesting = thread->nestings[domain.index];
  if (domain.is_watched != 0 && fires_trigger(message)) nesting.trigger_depth = nesting.depth + 1;
  const bool is_recorded =
      write_event(*thread, spool::RecordType::kPush, domain, nesting.depth, message);
  nesting.unrecorded = is_recorded ? nesting.unrecorded & ~nesting.level_bit()
                                   : nesting.unrecorded | nesting.level_bit();
  return static_cast<int>(nesting.depth++);
}

[[gnu::always_inline]] inline int pop_range(Domain domain, const Message& message) {
  const ThreadScope thread;
  if (!thread) return kNoRange;
  if (domain.index >= thread->nestings.size() || thread->nestings[domain.index].depth == 0)
      [[unlikely]] {
    thread->process->slot().count(spool::kSurplusPops);
    return kNoRange;
  }
  Nesting& nesting = thread->nestings[domain.index];
  --nesting.depth;
  if ((nesting.unrecorded & nesting.level_bit()) == 0)
    write_event(*thread, spool::RecordType::kPop, domain, nesting.depth, message);
  if (nesting.trigger_depth == nesting.depth + 1) [[unlikely]] {
    nesting.trigger_depth = 0;
    release_trigger();
  }
  return static_cast<int>(nesting.depth);
}

nvtxRangeId_t start_range(Domain domain, const Message& message) noexcept;
void end_range(Domain domain, nvtxRangeId_t id, const Message& message) noexcept;
void mark(Domain domain, const Message& message) noexcept;

}  // namespace gpuprof::collector
