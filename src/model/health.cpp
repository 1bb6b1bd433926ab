#include "model/health.h"

#include "base/text/text.h"
#include "events/cuda_calls.h"
#include "model/correlation_set.h"
#include "model/signatures.h"

namespace gpuprof {
namespace {

using namespace std::chrono_literals;

/// The GPU's clock is fitted to the host's, and old traces round both to microseconds.
constexpr Nanos kClockError = 100us;
/// Further before its launch than this, work is not just on a clock that drifted.
constexpr Nanos kLargestDrift = 1s;
/// With programmatic launch, a kernel may start before the last has ended, but not end well before.
constexpr Nanos kStreamSlack = 10us;

bool lies_well_within(Interval inner, Interval outer) {
  return outer.start <= inner.start && inner.end + kStreamSlack < outer.end;
}

std::string operations(uint64_t count) { return counted(count, "GPU operation"); }

std::string label_of(const Trace& trace, const GpuOp& op) {
  constexpr size_t kWidth = 60;
  return fmt::format("{} (stream {}, correlation id {})",
                     shorten_signature(printable(trace.strings[op.name]), kWidth),
                     trace.streams[op.stream].number, static_cast<uint64_t>(op.correlation));
}

/// Gives those that are to be left out, in order.
std::vector<OpId> check_dates(Trace& trace, const Launches& launches) {
  const auto lead_of = [&](OpId id) {
    return launches[id] == kNone<CallId>
               ? Nanos(0)
               : trace.calls[launches[id]].time.start - trace.ops[id].time.start;
  };
  std::vector<OpId> suspects;
  Nanos first_start = Nanos::max();
  size_t far_early = 0;
  for (const OpId id : trace.ops.ids()) {
    const Nanos start = trace.ops[id].time.start;
    const Nanos lead = lead_of(id);
    if (start == Nanos(0) || lead > kClockError) suspects.push_back(id);
    if (start != Nanos(0)) first_start = std::min(first_start, start);
    if (start != Nanos(0) && lead > kLargestDrift) ++far_early;
  }
  // Then it is the whole clock that is off, and durations still hold.
  const bool is_shifted = 2 * far_early > trace.ops.size();
  std::vector<OpId> misdated;
  std::vector<OpId> early;
  for (const OpId id : suspects) {
    const Interval time = trace.ops[id].time;
    // A converted trace counts from its first event, which may well be an operation.
    const bool is_at_zero =
        time.start == Nanos(0) &&
        (launches[id] != kNone<CallId> ? lead_of(id) > (time.end == Nanos(0) ? Nanos(0) : 1ms)
                                       : first_start != Nanos::max() && first_start > 60s);
    if (is_at_zero || (lead_of(id) > kLargestDrift && !is_shifted)) {
      misdated.push_back(id);
    } else if (lead_of(id) > kClockError) {
      early.push_back(id);
    }
  }
  Recording& recording = trace.recordings.front();
  if (!misdated.empty())
    note_fault(recording, "misdated", misdated.size(), trace.ops.size(),
               fmt::format("{} dated at zero, or over a second before the launch, left out; the "
                           "first is {}",
                           operations(misdated.size()), label_of(trace, trace.ops[misdated[0]])));
  if (!early.empty()) {
    // Gates rest on durations, which a shifted clock leaves as they are.
    note_fault(recording, "before-launch", early.size(), UINT64_MAX,
               fmt::format("{} dated up to {} before the launch: the GPU's clock and the host's "
                           "disagree, so the causes of idle time may be wrong",
                           operations(early.size()),
                           human_duration(lead_of(std::ranges::max(early, {}, lead_of)))));
  }
  return misdated;
}

void leave_out(Trace& trace, const std::vector<OpId>& ops) {
  for (const OpKind kind : kOpKinds) {
    std::vector<bool> is_left_out(trace.table(kind_of(kind)).size());
    for (const OpId id : ops) {
      if (trace.ops[id].kind == kind) is_left_out[trace.ops[id].row] = true;
    }
    if (std::count(is_left_out.begin(), is_left_out.end(), true) == 0) continue;
    size_t first = 0;
    trace.rewrite(kind_of(kind), [&](Batch& batch) {
      const size_t offset = std::exchange(first, first + batch.size);
      batch.filter([&](size_t row) { return !is_left_out[offset + row]; });
    });
  }
  trace.list_ops();
}

/// A stream runs one thing at a time, so an operation cannot outlast several that came after it.
void check_durations(Trace& trace) {
  struct Spanning {
    Interval time = Interval::nothing();
    Correlation correlation{};
    OpId op{};
    uint64_t later = 0;
    /// Until the first of those starts.
    Nanos room{};
  };
  IdVector<StreamId, Spanning> latest(trace.streams.size());
  std::vector<Spanning> impossible;
  const auto close = [&](const Spanning& last) {
    if (last.later >= 2) impossible.push_back(last);
  };
  Nanos all_time{};
  for (const OpId id : ops_by_start(trace)) {
    const GpuOp& op = trace.ops[id];
    add_to(all_time, op.time.duration());
    Spanning& last = latest[op.stream];
    // A graph's branches run side by side, and migrations are on no stream.
    if (lies_well_within(op.time, last.time)) {
      if (op.correlation == last.correlation || is_migration(trace, op)) continue;
      if (last.later++ == 0) last.room = op.time.start - last.time.start;
    } else if (op.time.end > last.time.end && !is_migration(trace, op)) {
      close(std::exchange(last, {op.time, op.correlation, id}));
    }
  }
  std::ranges::for_each(latest, close);
  if (impossible.empty()) return;
  const auto length_of = [](const Spanning& one) { return one.time.duration(); };
  const Spanning worst = std::ranges::max(impossible, {}, length_of);
  // One that is only somewhat too long leaves the figures in proportion.
  const auto wild_length = [&](const Spanning& one) {
    return length_of(one) / 10 > one.room ? length_of(one) : Nanos(0);
  };
  const bool matters = total_time(impossible, wild_length) >= all_time / 100;
  note_fault(
      trace.recordings.front(), "impossible-duration", impossible.size(), matters ? 0 : UINT64_MAX,
      fmt::format("{} with a duration that cannot be, kept in all figures: {} lasts {}, and "
                  "spans {} of its stream",
                  operations(impossible.size()), label_of(trace, trace.ops[worst.op]),
                  human_duration(length_of(worst)), counted(worst.later, "later operation")));
}

/// Finds the launches that should have left work, and did not.
class LaunchCheck {
 public:
  LaunchCheck(const Trace& trace, const Launches& launches) : trace_(trace) {
    std::vector<bool> has_work(trace.calls.size());
    for (const CallId id : launches) {
      if (id != kNone<CallId>) has_work[index_of(id)] = true;
    }
    for (const CallId id : trace.calls.ids()) {
      if (!is_launch(trace.calls[id].name)) continue;
      ++launch_count_;
      if (!has_work[index_of(id)] && trace.calls[id].result == 0) unanswered_.push_back(id);
    }
    if (!unanswered_.empty()) gather_excuses(launches);
  }

  void note(Recording& recording) const {
    const auto lost =
        filtered(unanswered_, [this](CallId id) { return !is_excused(trace_.calls[id]); });
    note_fault(
        recording, "no-gpu-work", lost.size(), launch_count_,
        fmt::format("{} of {} {} no GPU work in the trace, so GPU time is too low and idle "
                    "time too high",
                    with_separators(std::ssize(lost)), counted(launch_count_, "launch", "launches"),
                    lost.size() == 1 ? "has" : "have"));
  }

 private:
  struct ProcessCalls {
    /// When each capture into a graph begins (true) or ends.
    std::vector<std::pair<Nanos, bool>> capture_edges;
    /// Of the calls that did leave work, and of that work.
    Interval launching = Interval::nothing();
    Nanos work_end = Nanos::min();
    Nanos last_sync = Nanos::min();
  };

  const CudaCallFacts& facts_of(StringId name) {
    return facts_.get(name, [&] { return classify_cuda_call(trace_.strings[name]); });
  }
  bool is_launch(StringId name) {
    return is_launch_.get(name, [&] {
      const bool can_tell =
          !contains(trace_.strings[name], "Graph") || trace_.parts.includes(kGpuOps);
      return static_cast<char>(facts_of(name).group == kKernelCall && can_tell);
    }) != 0;
  }

  void gather_excuses(const Launches& launches) {
    processes_.resize(trace_.processes.size());
    answered_.resize(trace_.threads.size());
    for (const OpId id : trace_.ops.ids()) {
      const GpuOp& op = trace_.ops[id];
      ProcessCalls& process = processes_[trace_.process_id(op)];
      process.work_end = std::max(process.work_end, op.time.end);
      correlations_.insert(index_of(trace_.process_id(op)), static_cast<uint64_t>(op.correlation));
      if (launches[id] == kNone<CallId>) continue;
      process.launching.include(trace_.calls[launches[id]].time);
      answered_[trace_.calls[launches[id]].thread].push_back(launches[id]);
    }
    for (std::vector<CallId>& calls : answered_)
      sort_by(calls, [this](CallId id) { return trace_.calls[id].time.start; });
    for (const Call& call : trace_.calls) {
      ProcessCalls& process = processes_[trace_.process_id(call.thread)];
      const std::string_view name = trace_.strings[call.name];
      if (facts_of(call.name).purpose == CallPurpose::kSync && call.result == 0) {
        process.last_sync = std::max(process.last_sync, call.time.start);
      } else if (facts_of(call.name).purpose == CallPurpose::kOtherCuda &&
                 contains_any(name, {"BeginCapture", "EndCapture"})) {
        process.capture_edges.emplace_back(call.time.start, contains(name, "Begin"));
      }
    }
    for (ProcessCalls& process : processes_) std::ranges::sort(process.capture_edges);
  }

  bool is_excused(const Call& call) const {
    const ProcessId id = trace_.process_id(call.thread);
    return correlations_.contains(index_of(id), static_cast<uint64_t>(call.correlation)) ||
           is_captured(processes_[id], call.time.start) || overlaps_answered(call) ||
           was_cut_off(processes_[id], call.time.start);
  }

  /// The recording may hold only one end of a capture.
  static bool is_captured(const ProcessCalls& process, Nanos time) {
    const auto& edges = process.capture_edges;
    const auto next = std::ranges::upper_bound(edges, std::pair(time, true));
    return (next != edges.begin() && std::prev(next)->second) ||
           (next != edges.end() && !next->second);
  }

  /// A runtime call and the driver call within it are one launch.
  bool overlaps_answered(const Call& call) const {
    const std::vector<CallId>& calls = answered_[call.thread];
    const auto next = std::ranges::partition_point(
        calls, [&](CallId id) { return trace_.calls[id].time.start < call.time.end; });
    return next != calls.begin() && trace_.calls[*std::prev(next)].time.end > call.time.start;
  }

  /// Work that was still queued when the recording ended is in no trace.
  static bool was_cut_off(const ProcessCalls& process, Nanos time) {
    if (process.launching.is_nothing() || process.last_sync > time) return false;
    const Nanos tail = std::min<Nanos>(process.launching.duration() / 50, 100ms);
    return time >= process.launching.end - tail &&
           time <= std::max(process.launching.end + tail, process.work_end);
  }

  const Trace& trace_;
  DenseMap<StringId, CudaCallFacts> facts_;
  DenseMap<StringId, char> is_launch_;
  uint64_t launch_count_ = 0;
  std::vector<CallId> unanswered_;
  IdVector<ProcessId, ProcessCalls> processes_;
  IdVector<ThreadId, std::vector<CallId>> answered_;
  CorrelationSet correlations_;
};

}  // namespace

void check_health(Trace& trace) {
  if (trace.parts.has(kKernel) && trace.parts.has(kCudaCall)) {
    const Launches& launches = trace.launches.emplace(find_launches(trace));
    // A saved selection has calls without their work on purpose.
    if (trace.recordings.front().setting("selection").empty())
      LaunchCheck(trace, launches).note(trace.recordings.front());
    if (const std::vector<OpId> misdated = check_dates(trace, launches); !misdated.empty())
      leave_out(trace, misdated);
  }
  check_durations(trace);
}

Columns DamageSigns::columns(const Kind& kind) {
  return kind.shape == Shape::kGpuWork ? only(kind.find(Role::kStream)) : 0;
}

void DamageSigns::see(Batch& batch) {
  rows_ += batch.size;
  if (batch.kind == &kCudaCall) {
    for (const int64_t name : batch[Role::kString]) {
      if (name >= std::ssize(calls_)) calls_.resize(name + 1);
      ++calls_[name];
    }
  }
  if (batch.kind->shape != Shape::kGpuWork) return;
  const std::span streams = batch[Role::kStream];
  const auto time_of = batch.times();
  Interval* latest = nullptr;
  for (size_t row = 0; row < batch.size; ++row) {
    const Interval time = time_of(row);
    if (row == 0 || streams[row] != streams[row - 1])
      latest = &latest_.get(streams[row], [time] { return time; });
    // Rows may be in order of their starts or of their ends.
    has_odd_times_ |= time.start <= Nanos(0) || lies_well_within(time, *latest) ||
                      lies_well_within(*latest, time);
    if (time.end > latest->end) *latest = time;
  }
}

void DamageSigns::end_scan(const Kind& kind, const StringPool& strings) {
  if (&kind == &kKernel) kernels_ = rows_;
  uint64_t launches = 0;
  for (size_t name = 0; name < calls_.size(); ++name) {
    const std::string_view text = strings[id_at<StringId>(name)];
    if (calls_[name] > 0 && classify_cuda_call(text).group == kKernelCall &&
        !contains(text, "Graph"))
      launches += calls_[name];
  }
  kernel_launches_ = std::max(kernel_launches_, launches);
  rows_ = 0;
  calls_.clear();
  latest_ = {};
}

bool DamageSigns::are_any() const {
  return has_odd_times_ || (kernels_ && kernel_launches_ > *kernels_ + *kernels_ / 100);
}

}  // namespace gpuprof
