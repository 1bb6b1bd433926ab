#include <algorithm>

#include "analysis/core/attribution.h"
#include "base/sorting.h"

namespace gpuprof::analysis {

// Ids rise with time, so the calls of a process are nearly sorted already, and operations ask for
// them nearly in order. A sorted list searched from the last hit beats a hash table's cache misses.
Launches find_launches(const Trace& trace) {
  if (trace.ops.empty()) return {};
  IdVector<ProcessId, std::vector<CallId>> calls(trace.processes.size());
  if (calls.size() == 1) calls.front().reserve(trace.calls.size());
  for (const CallId id : trace.calls.ids()) {
    const Call& call = trace.calls[id];
    if (call.correlation != Correlation{}) calls[trace.process_id(call.thread)].push_back(id);
  }
  // A runtime call sorts before the driver call nested in it, and so wins.
  for (std::vector<CallId>& of_process : calls) {
    sort_by(of_process, [&](CallId id) {
      return std::pair(trace.calls[id].correlation, trace.calls[id].is_driver());
    });
  }

  Launches launches;
  launches.reserve(trace.ops.size());
  IdVector<ProcessId, size_t> cursors(calls.size());
  for (const GpuOp& op : trace.ops) {
    const std::vector<CallId>& sorted = calls[trace.process_id(op)];
    size_t& at = cursors[trace.process_id(op)];
    at = partition_point_near(
        sorted, at, [&](CallId id) { return trace.calls[id].correlation < op.correlation; });
    const bool is_found =
        at < sorted.size() && trace.calls[sorted[at]].correlation == op.correlation;
    launches.push_back(is_found ? sorted[at] : kNone<CallId>);
  }
  return launches;
}

}  // namespace gpuprof::analysis
