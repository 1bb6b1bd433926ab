#pragma once

#include <map>

#include "record/cpu/cpu_facts.h"
#include "record/drain/event.h"

namespace gpuprof::record {

/// Pairs each thread's context switches into stretches, so that a window learns the state of a
/// thread that has been waiting since before it opened.
class ThreadSpans {
 public:
  explicit ThreadSpans(EventSink& sink) : sink_(sink) {}

  /// Those of one thread come in order.
  void add(const sampling::CpuEvent& change);

  /// Gives `sink` the stretches that have not ended, as far as they are known: up to `known_until`.
  void copy_open_spans(EventSink& sink, spool::Timestamp known_until) const;

  void serialize(Archive& archive) { archive(open_); }

 private:
  EventSink& sink_;
  /// Each thread's last switch, by process and thread.
  std::map<std::array<int64_t, 2>, sampling::CpuEvent> open_;
};

}  // namespace gpuprof::record
