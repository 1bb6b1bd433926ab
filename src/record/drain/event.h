#pragma once

#include <string_view>

#include "base/bytes.h"
#include "inject/spool/records.h"
#include "record/drain/append_log.h"
#include "storage/trace_file/rows.h"

namespace gpuprof::record {

/// A whole event, still in the spool's form: a range with both its ends, a mark, a call or GPU
/// work.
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
  std::string_view record;
  /// The pop or end, if it says more than the time.
  std::string_view closing;
  /// The stack of a CUDA call, once it is in the trace.
  storage::CallchainId callchain = {};

  void append_to(AppendLog& log) const {
    log.append({bytes_of(head), bytes_of(static_cast<uint32_t>(record.size())), record, closing});
  }

  static Event from_entry(std::string_view entry) {
    ByteReader in(entry);
    Event event{in.get<Head>(), in.take(in.get<uint32_t>()), {}};
    event.closing = entry.substr(sizeof(Head) + sizeof(uint32_t) + event.record.size());
    if (event.record.size() < sizeof(spool::RecordHeader)) fail("a saved event is damaged");
    return event;
  }
};

class EventSink {
 public:
  virtual ~EventSink() = default;
  virtual void add(const Event& event) = 0;
};

}  // namespace gpuprof::record
