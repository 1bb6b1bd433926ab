#pragma once

#include <functional>

#include "record/drain/catalog.h"
#include "record/drain/event.h"

namespace gpuprof::record {

/// CUPTI's records come in no order, so some can be judged only when a window has them all: a
/// driver call may lie within a runtime call, a blocked call may yet return, and work that runs
/// after the window may have been launched within it.
class DeferredEvents {
 public:
  explicit DeferredEvents(std::string path) : log_(std::move(path)) {}

  /// Keeps the event if its fate is not known yet. False if it should be written now.
  bool defer(const Event& event, bool is_in_window, bool expects_call_stacks);

  /// Gives `write` those that belong in the trace. Returns how many were damaged.
  uint64_t settle(storage::TraceWriter& writer, const CpuFacts& cpu, spool::Timestamp window_end,
                  const std::function<void(const Event&)>& write) const;

  void remove() const { log_.remove(); }
  void serialize(Archive& archive) { archive(log_); }

 private:
  AppendLog log_;
};

}  // namespace gpuprof::record
