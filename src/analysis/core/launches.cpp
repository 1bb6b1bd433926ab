#include "analysis/core/launches.h"

#include <algorithm>

#include "analysis/core/ordering.h"

namespace gpuprof::analysis {
namespace {

/// Ids rise with time, so the calls of a process are nearly sorted already, and operations ask for
/// them nearly in order. A sorted list searched from the last hit beats a hash table's cache
/// misses.
class CallsByCorrelation {
 public:
  void add(const Call& call, CallId id) {
    entries_.push_back({call.correlation, call.is_driver, id});
  }

  void sort() {
    if (!std::is_sorted(entries_.begin(), entries_.end()))
      std::stable_sort(entries_.begin(), entries_.end());
  }

  CallId find(Correlation wanted) {
    cursor_ = partition_point_near(
        entries_, cursor_, [wanted](const Entry& entry) { return entry.correlation < wanted; });
    return cursor_ < entries_.size() && entries_[cursor_].correlation == wanted
               ? entries_[cursor_].call
               : kNone<CallId>;
  }

 private:
  struct Entry {
    Correlation correlation;
    /// A runtime call sorts before the driver call nested in it, and so wins.
    bool is_driver;
    CallId call;

    bool operator<(const Entry& other) const {
      return std::tie(correlation, is_driver) < std::tie(other.correlation, other.is_driver);
    }
  };

  std::vector<Entry> entries_;
  size_t cursor_ = 0;
};

}  // namespace

Launches find_launches(const Trace& trace) {
  if (trace.ops.empty()) return {};
  IdVector<ProcessId, CallsByCorrelation> calls(trace.processes.size());
  for (const CallId id : trace.calls.ids()) {
    const Call& call = trace.calls[id];
    if (call.correlation != Correlation{}) calls[trace.threads[call.thread].process].add(call, id);
  }
  for (CallsByCorrelation& of_process : calls) of_process.sort();

  Launches launches;
  launches.reserve(trace.ops.size());
  for (const GpuOp& op : trace.ops)
    launches.push_back(calls[trace.process_id(op)].find(op.correlation));
  return launches;
}

}  // namespace gpuprof::analysis
