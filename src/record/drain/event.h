#pragma once

#include <string_view>

#include "inject/spool/event_record.h"
#include "record/drain/append_log.h"

namespace gpuprof::record {

/// A whole event, still in the spool's form: a range with both its ends, or one record.
struct Event {
  struct Head {
    spool::Timestamp start = 0;
    spool::Timestamp end = 0;
    /// The process's serial.
    uint32_t process = 0;
    int32_t tid = 0;
    int32_t end_tid = 0;
    /// RangeFlag bits.
    uint32_t flags = 0;
  };

  Head head;
  /// Null for what gpuprof itself made: samples, and the stacks of calls.
  const Kind* kind = nullptr;
  std::string_view record;
  /// The pop or end, if it says more than the time. For a Python event, see PythonLinks.
  std::string_view closing = {};
  /// The stack of a CUDA call, once it is in the trace.
  CallchainId callchain = kNoCallchain;

  /// True for a call that has not returned.
  bool is_blocked() const { return (head.flags & kLeftOpen) != 0 && kind != &kRange; }

  // These are for an EventRecord.
  const char* body() const { return record.data() + offsetof(spool::TimedRecord, event); }
  template <class Struct>
  Struct as() const {
    return spool::peek<spool::EventRecord<Struct>>(record)->event;
  }
  /// Zero if the kind has no such field.
  int64_t get(Role role) const {
    const size_t field = kind->find(role);
    return field == Kind::kNoField ? 0 : get_member(body(), kind->fields[field]);
  }

  void append_to(AppendLog& log) const {
    log.append({bytes_of(head), bytes_of(static_cast<uint32_t>(record.size())), record, closing});
  }

  static Event from_entry(std::string_view entry) {
    Head head;
    uint32_t size = 0;
    entry = from_bytes(entry, head, size);
    if (size < sizeof(spool::RecordHeader) || size > entry.size()) fail("a saved event is damaged");
    return {head, kind_in(entry.substr(0, size)), entry.substr(0, size), entry.substr(size)};
  }

  /// Null unless the record is a whole event of a kind that the collector may write.
  static const Kind* kind_in(std::string_view record) {
    const spool::RecordType type = spool::type_of(record);
    if (type == spool::RecordType::kPush || type == spool::RecordType::kStart) return &kRange;
    if (type == spool::RecordType::kMark) return &kMark;
    const auto head = spool::peek<spool::TimedRecord>(record);
    if (type != spool::RecordType::kEvent || !head || head->kind >= kKinds.size()) return nullptr;
    static constexpr auto kIsRecorded = std::apply(
        [](auto... kind) {
          return std::array{(kind->table != kRange.table && !kind->fields[0].is_primary_key &&
                             (kind->has(Role::kStart) || kind->has(Role::kCorrelation)))...};
        },
        kKinds);
    const Kind* kind = kKinds.at(head->kind);
    return kIsRecorded.at(head->kind) &&
                   record.size() >= offsetof(spool::TimedRecord, event) + kind->size
               ? kind
               : nullptr;
  }
};

class EventSink {
 public:
  virtual ~EventSink() = default;
  virtual void add(const Event& event) = 0;
};

}  // namespace gpuprof::record
