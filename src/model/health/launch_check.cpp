#include "base/text/text.h"
#include "events/cuda_calls.h"
#include "model/correlation_set.h"
#include "model/health/health.h"

namespace gpuprof {
namespace {

/// A copy within the host, or of no bytes, leaves no work. So only a trace with this many calls,
/// and no copy at all, shows that copies are missing.
constexpr int64_t kFewestCopyCalls = 10;

/// Finds the launches that should have left work, and did not.
class LaunchCheck {
 public:
  LaunchCheck(const Trace& trace, const Launches& launches, Interval window) : trace_(trace) {
    lacks_copies_ = window == kAllTime && trace.parts.includes(kGpuOps) &&
                    trace.table(kCopy).size() == 0 &&
                    std::count_if(trace.calls.begin(), trace.calls.end(), [this](const Call& call) {
                      return facts_of(call.name).purpose == CallPurpose::kCopy;
                    }) >= kFewestCopyCalls;
    std::vector<bool> has_work(trace.calls.size());
    for (const CallId id : launches) {
      if (id != kNone<CallId>) has_work[index_of(id)] = true;
    }
    for (const CallId id : trace.calls.ids()) {
      if (!is_launch(trace.calls[id].name) || !trace.calls[id].time.touches(window)) continue;
      ++launch_count_;
      if (!has_work[index_of(id)] && trace.calls[id].result == 0) unanswered_.push_back(id);
    }
    if (unanswered_.empty()) return;
    gather_calls();
    gather_work(launches);
    find_backlogs(launches);
    count_copies_as_syncs(launches);
  }

  void note(Recording& recording) const {
    int64_t lost = 0;
    uint64_t repeated = 0;
    for (const CallId id : unanswered_) {
      const Call& call = trace_.calls[id];
      if (is_part_of_answered(call) || is_captured(call)) continue;
      const bool has_namesake = correlations_.contains(index_of(trace_.process_id(call.thread)),
                                                       static_cast<uint64_t>(call.correlation));
      if (has_namesake) {
        ++repeated;
      } else if (!was_cut_off(call)) {
        ++lost;
      }
    }
    // A converted trace lacks the work that was left out then, and has said so.
    for (const Diagnostic& earlier : recording.diagnostics) {
      if (earlier.code == "misdated")
        lost -= static_cast<int64_t>(std::min<uint64_t>(lost, earlier.count));
    }
    note_fault(
        recording, "no-gpu-work", lost, launch_count_,
        fmt::format(
            "{} of {} {} no GPU work in the trace, so GPU time is too low and idle time too high",
            with_separators(lost), counted(launch_count_, "launch", "launches"),
            lost == 1 ? "has" : "have"));
    note_fault(
        recording, "repeated-ids", repeated, launch_count_,
        fmt::format("{} with the correlation id of another, as when ranks with one pid are merged; "
                    "work may be under the wrong ranges",
                    counted(repeated, "launch", "launches")));
  }

 private:
  struct ProcessCalls {
    /// When each capture into a graph begins (true) or ends.
    std::vector<std::pair<Nanos, bool>> capture_edges;
    /// Of the calls that did leave work, and of that work.
    Interval launching = Interval::nothing();
    Nanos work_end = Nanos::min();
    Nanos calls_end = Nanos::min();
    /// The launch of the work that a stream was still behind with at the end.
    Nanos backlog_from = Nanos::max();
    Nanos last_device_sync = Nanos::min();

    /// What counts as the end of the recording.
    Nanos tail() const {
      return std::min<Nanos>(launching.duration() / 50, std::chrono::milliseconds(100));
    }
  };

  const CudaCallFacts& facts_of(StringId name) {
    return facts_.get(name, [&] { return classify_cuda_call(trace_.strings[name]); });
  }
  bool is_launch(StringId name) {
    return is_launch_.get(name, [&] {
      const bool can_tell =
          !contains(trace_.strings[name], "Graph") || trace_.parts.includes(kGpuOps);
      return static_cast<char>((facts_of(name).group == kKernelCall && can_tell) ||
                               (lacks_copies_ && facts_of(name).purpose == CallPurpose::kCopy));
    }) != 0;
  }

  void gather_calls() {
    processes_.resize(trace_.processes.size());
    last_syncs_.assign(trace_.threads.size(), Nanos::min());
    for (const Call& call : trace_.calls) {
      ProcessCalls& process = processes_[trace_.process_id(call.thread)];
      process.calls_end = std::max(process.calls_end, call.time.end);
      const std::string_view name = trace_.strings[call.name];
      const CallPurpose purpose = facts_of(call.name).purpose;
      if (purpose == CallPurpose::kSync && call.result == 0) {
        Nanos& last = contains_any(name, {"Device", "Ctx"}) ? process.last_device_sync
                                                            : last_syncs_[call.thread];
        last = std::max(last, call.time.start);
      } else if (purpose == CallPurpose::kOtherCuda && is_capture_edge(name)) {
        process.capture_edges.emplace_back(call.time.start, contains(name, "Begin"));
      }
    }
    for (ProcessCalls& process : processes_) std::ranges::sort(process.capture_edges);
  }

  void gather_work(const Launches& launches) {
    answered_.resize(trace_.threads.size());
    last_kernels_.assign(trace_.streams.size(), kNone<OpId>);
    for (const OpId id : trace_.ops.ids()) {
      const GpuOp& op = trace_.ops[id];
      ProcessCalls& process = processes_[trace_.process_id(op)];
      correlations_.insert(index_of(trace_.process_id(op)), static_cast<uint64_t>(op.correlation));
      if (launches[id] == kNone<CallId>) continue;
      const Call& launch = trace_.calls[launches[id]];
      answered_[launch.thread].push_back(launches[id]);
      if (op.is_transfer()) continue;
      process.work_end = std::max(process.work_end, op.time.end);
      process.launching.include(launch.time);
      OpId& last = last_kernels_[op.stream];
      if (last == kNone<OpId> || trace_.ops[last].time.end < op.time.end) last = id;
    }
    for (std::vector<CallId>& calls : answered_)
      sort_by(calls, [this](CallId id) { return trace_.calls[id].time.start; });
  }

  void find_backlogs(const Launches& launches) {
    for (const OpId id : last_kernels_) {
      if (id == kNone<OpId>) continue;
      const Interval time = trace_.ops[id].time;
      const Interval launch = trace_.calls[launches[id]].time;
      ProcessCalls& process = processes_[trace_.process_id(trace_.ops[id])];
      // The kernel after it, which was still running, may have been as long.
      const bool had_queued = time.start - launch.end > time.duration();
      if (process.calls_end - time.end <=
          (had_queued ? std::max(time.duration(), process.tail()) : Nanos(0)))
        process.backlog_from = std::min(process.backlog_from, launch.start);
    }
  }

  /// A copy that ended shows that nothing was queued before it.
  void count_copies_as_syncs(const Launches& launches) {
    for (const OpId id : trace_.ops.ids()) {
      const OpId kernel = last_kernels_[trace_.ops[id].stream];
      if (!trace_.ops[id].is_transfer() || launches[id] == kNone<CallId> || kernel == kNone<OpId>)
        continue;
      const Call& copy = trace_.calls[launches[id]];
      if (copy.thread == trace_.calls[launches[kernel]].thread)
        last_syncs_[copy.thread] = std::max(last_syncs_[copy.thread], copy.time.start);
    }
  }

  /// The recording may hold only one end of a capture.
  bool is_captured(const Call& call) const {
    const auto& edges = processes_[trace_.process_id(call.thread)].capture_edges;
    const auto next = std::ranges::upper_bound(edges, std::pair(call.time.start, true));
    return (next != edges.begin() && std::prev(next)->second) ||
           (next != edges.end() && !next->second);
  }

  /// A runtime call and the driver call within it are one launch.
  bool is_part_of_answered(const Call& call) const {
    const std::vector<CallId>& calls = answered_[call.thread];
    const auto next = std::ranges::partition_point(
        calls, [&](CallId id) { return trace_.calls[id].time.start <= call.time.end; });
    if (next == calls.begin()) return false;
    const Call& answered = trace_.calls[*std::prev(next)];
    return answered.time.touches(call.time) && answered.name != call.name;
  }

  /// Work that was still queued when the recording ended is in no trace.
  bool was_cut_off(const Call& call) const {
    const ProcessCalls& process = processes_[trace_.process_id(call.thread)];
    const Nanos time = call.time.start;
    if (process.launching.is_nothing() ||
        std::max(process.last_device_sync, last_syncs_[call.thread]) > time)
      return false;
    return time >= process.backlog_from ||
           (time >= process.launching.end - process.tail() &&
            time <= std::max(process.launching.end + process.tail(), process.work_end));
  }

  const Trace& trace_;
  DenseMap<StringId, CudaCallFacts> facts_;
  DenseMap<StringId, char> is_launch_;
  bool lacks_copies_ = false;
  uint64_t launch_count_ = 0;
  std::vector<CallId> unanswered_;
  IdVector<ProcessId, ProcessCalls> processes_;
  IdVector<ThreadId, std::vector<CallId>> answered_;
  /// Of a stream or an event, which says nothing of other threads' work.
  IdVector<ThreadId, Nanos> last_syncs_;
  IdVector<StreamId, OpId> last_kernels_;
  CorrelationSet correlations_;
};

}  // namespace

void check_launches(Trace& trace, const Launches& launches, Interval window) {
  LaunchCheck(trace, launches, window).note(trace.recordings.front());
}

}  // namespace gpuprof
