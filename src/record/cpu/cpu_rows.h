#pragma once

#include <map>

#include "record/control/outcome.h"
#include "record/drain/catalog.h"
#include "record/drain/event.h"

namespace gpuprof::record {

/// Writes a window's samples and thread states. That waits for the window's end, because a process
/// is sampled from its start, but has a serial only once it loads the collector, if it ever does.
class CpuRows {
 public:
  /// `window` is on the spool's clock. `counts` is by serial.
  CpuRows(storage::TraceWriter& writer, const Catalog& catalog, Interval window,
          std::map<uint32_t, EventCounts>& counts);

  void add(const Event& event);

  /// Names the threads, adds the processes that only the sampler saw, and tells of losses.
  void finish(Outcome& outcome);

 private:
  /// The process in the trace to which one or more of the sampler's belong.
  struct Owner {
    storage::GlobalId id{};
    /// Null if it never loaded the collector.
    const ProcessFacts* registered = nullptr;
    const sampling::SeenProcess* seen = nullptr;
    EventCounts counts;
    std::map<int32_t, StringId> thread_names;
  };

  Owner* owner_of(uint32_t number);
  const ProcessFacts* find_registered(const sampling::SeenProcess& seen) const;
  bool add_thread_event(const Event::Head& head, const CpuRecord& record, std::string_view stack);

  storage::TraceWriter& writer_;
  const Catalog& catalog_;
  Interval window_;
  std::map<uint32_t, EventCounts>& counts_;
  std::multimap<int32_t, const ProcessFacts*> registered_by_pid_;
  std::map<int32_t, int64_t> unregistered_uses_of_pid_;
  /// By the sampler's number.
  std::map<uint32_t, Owner> owners_;
  std::vector<StackFrame> frames_;
  uint64_t lost_ = 0;
  uint64_t throttles_ = 0;
  uint64_t damaged_ = 0;
};

}  // namespace gpuprof::record
