#pragma once

#include "analysis/core/intervals.h"
#include "model/trace.h"

namespace gpuprof::analysis {

/// For each process, when none of its GPUs ran anything, between their first operation and their
/// last. A process with no GPU work, such as a data loader, goes by the GPUs of its recording.
/// `is_wanted` marks the GPUs to go by. Throws if none of them did any work.
IdVector<ProcessId, IntervalSet> find_idle_times(const Trace& trace,
                                                 const IdVector<GpuId, char>& is_wanted);

/// Keeps the host's events in those times, and drops everything else.
Trace keep_idle_times(const Trace& trace, IdVector<ProcessId, IntervalSet> idle);

/// What a summary counts of a call or range: all of it, unless idle time is selected.
inline Nanos counted_time(const Trace& trace, ThreadId thread, Interval time) {
  return trace.idle_times ? overlap((*trace.idle_times)[trace.process_id(thread)], time)
                          : time.duration();
}

}  // namespace gpuprof::analysis
