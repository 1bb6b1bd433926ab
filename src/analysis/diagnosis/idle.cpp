#include "analysis/diagnosis/idle.h"

#include "analysis/core/analysis.h"
#include "events/cuda_calls.h"

namespace gpuprof::analysis {
namespace {

/// Which call each thread was in at any moment.
class HostActivity {
 public:
  struct Busy {
    Interval time;
    StringId name;
    CallPurpose purpose;
  };

  explicit HostActivity(const Trace& trace);

  /// The thread's outermost calls that end after `time`, in order.
  ListIterator<Packed<Busy>, Busy> calls_after(ThreadId thread, Nanos time) const {
    // Gaps are explained in order, so the last answer is a good place to start.
    thread_local std::array<size_t, 64> hints{};
    size_t& first = hints[index_of(thread) % hints.size()];
    const Packed<Busy>& calls = calls_[thread];
    first = partition_point_near(calls, first,
                                 [time](const Busy& call) { return call.time.end <= time; });
    return {&calls, first};
  }

 private:
  IdVector<ThreadId, Packed<Busy>> calls_;
};

HostActivity::HostActivity(const Trace& trace) : calls_(trace.threads.size()) {
  // The CUDA calls, the OS calls and the library calls are numbered one after another.
  const size_t first_os = trace.calls.size();
  const size_t first_library = first_os + trace.os_calls.size();
  const auto call_at = [&](uint32_t i) __attribute__((always_inline)) {
    if (i < first_os) return trace.calls[id_at<CallId>(i)];
    if (i < first_library) return trace.os_calls[i - first_os];
    const LibraryCall& call = trace.library_calls[i - first_library];
    return Call{call.time, {}, call.thread, call.name};
  };
  const auto waits = [](LibraryCallKind kind) {
    return is_mpi(kind) || kind == LibraryCallKind::kOpenMpSyncWait ||
           kind == LibraryCallKind::kOpenMpMutexWait;
  };
  IdVector<ThreadId, std::vector<uint32_t>> numbers(calls_.size());
  for (uint32_t i = 0; i < first_library + trace.library_calls.size(); ++i) {
    if (i < first_library || waits(trace.library_calls[i - first_library].kind))
      numbers[call_at(i).thread].push_back(i);
  }
  DenseMap<StringId, CallPurpose> purposes;
  for (const ThreadId thread : calls_.ids()) {
    sort_with(numbers[thread], [&](uint32_t a, uint32_t b) {
      return outer_first(call_at(a).time, call_at(b).time);
    });
    Nanos busy_until = Nanos::min();
    for (const uint32_t i : std::exchange(numbers[thread], {})) {
      const Call call = call_at(i);
      const Interval time{std::max(call.time.start, busy_until), call.time.end};
      if (time.start >= time.end) continue;
      busy_until = time.end;
      const auto classify = [&] { return classify_cuda_call(trace.strings[call.name]).purpose; };
      calls_[thread].push_back(
          {time, call.name, i < first_os ? purposes.get(call.name, classify) : CallPurpose::kOs});
    }
  }
}

using namespace std::chrono_literals;

/// Up to this, the host's time between two launches is the cost of launching.
constexpr Nanos kShortGap = 100us;
/// Up to this, work that is already queued is just getting started.
constexpr Nanos kQueueLatency = 50us;
/// A copy call that takes longer is moving data itself, or waiting.
constexpr Nanos kQuickCall = 20us;
/// A launch that takes longer is loading or compiling its kernel.
constexpr Nanos kSlowLaunch = 1ms;
/// GPU times are interpolated onto the host's clock.
constexpr Nanos kClockSlack = 10us;

/// Goes through one GPU's gaps in order, and explains each by the launch that ended it.
class GapExplainer {
 public:
  GapExplainer(const Analysis& analysis, const HostActivity& host, GpuAccount& account)
      : analysis_(analysis), host_(host), account_(account) {}

  void explain_all() {
    OpId last_to_end = account_.ops.front();
    for (const OpId op : account_.ops) {
      const Interval gap{trace_.ops[last_to_end].time.end, trace_.ops[op].time.start};
      if (gap.start < gap.end) explain(gap, last_to_end, op);
      if (trace_.ops[op].time.end >= gap.start) last_to_end = op;
    }
    if (last_) account_.idle.push_back(*last_);
  }

 private:
  /// A call that held the host until the GPU had drained. Without it, the host would have been
  /// ahead by `lead`, and gaps that fit in that would not have opened.
  struct Drain {
    Nanos call_start = Nanos::min();
    Nanos lead{};
    IdleStretch blame = {};
  };

  void explain(Interval gap, OpId before, OpId after) {
    op_region_ = tree_.op_regions[after];
    if (launches_[after] == kNone<CallId>) {
      const IdleCause cause =
          is_migration(trace_, trace_.ops[after]) ? IdleCause::kMigration : IdleCause::kUnknown;
      return add({gap, op_region_, kNone<ThreadId>, {}, cause});
    }
    const Call& launch = trace_.calls[launches_[after]];
    const Nanos queued = std::clamp(launch.time.end, gap.start, gap.end);
    if (queued > gap.start)
      explain_late_launch({gap.start, queued}, launches_[before], launches_[after]);
    const Interval in_queue{queued, gap.end};
    const IdleCause cause =
        in_queue.duration() > kQueueLatency ? IdleCause::kDependency : IdleCause::kLaunch;
    if (is_drained_ && queued > gap.start && cause == IdleCause::kLaunch)
      return add_to_drain(in_queue);
    add({in_queue, op_region_, launch.thread, {}, cause});
  }

  void explain_late_launch(Interval late, CallId previous, CallId launch) {
    const ThreadId thread = trace_.calls[launch].thread;
    const ThreadId earlier = previous == kNone<CallId> ? thread : trace_.calls[previous].thread;
    const Nanos handover =
        earlier != thread && trace_.process_id(earlier) == trace_.process_id(thread)
            ? std::clamp(woke_at(trace_.calls[launch], late.start), late.start, late.end)
            : late.start;
    note_drain(handover > late.start ? earlier : thread, late.start);
    is_drained_ = late.duration() <= drain_.lead;
    drain_.lead = is_drained_ ? drain_.lead - late.duration() : Nanos(0);
    is_short_ = trace_.calls[launch].time.start - late.start <= kShortGap;
    if (handover > late.start) explain_by_thread(previous, {late.start, handover});
    explain_by_thread(launch, {handover, late.end});
  }

  /// When a thread that was waiting for work at `time` got some.
  Nanos woke_at(const Call& launch, Nanos time) const {
    const RangeId outermost = outermost_range(launch);
    if (outermost != kNone<RangeId> && trace_.ranges[outermost].time.start > time)
      return trace_.ranges[outermost].time.start;
    for (const HostActivity::Busy& call : host_.calls_after(launch.thread, time))
      return call.purpose == CallPurpose::kOs && call.time.start < time ? call.time.end : time;
    return time;
  }

  RangeId outermost_range(const Call& call) const {
    return index_.outermost(index_.innermost(call.thread, call.time));
  }

  void note_drain(ThreadId thread, Nanos drained_at) {
    for (const HostActivity::Busy& call : host_.calls_after(thread, drained_at - kClockSlack)) {
      if (call.time.start >= drained_at) return;
      const bool blocks = call.purpose == CallPurpose::kSync ||
                          call.purpose == CallPurpose::kCopy ||
                          call.purpose == CallPurpose::kAllocation;
      if (!blocks || call.time.start == drain_.call_start) continue;
      const Interval blocked{call.time.start, drained_at};
      // A copy's own time is not spent waiting for other work.
      const Nanos lead = overlap(
          call.purpose == CallPurpose::kCopy ? account_.use.compute : account_.use.busy, blocked);
      if (lead <= drain_.lead) continue;
      const IdleCause cause =
          call.purpose == CallPurpose::kAllocation ? IdleCause::kAllocation : IdleCause::kSync;
      drain_ = {call.time.start,
                lead,
                {{}, analysis_.region_at(thread, call.time.start).first, thread, call.name, cause}};
    }
  }

  /// Explains `time` by what the thread of a launch did then.
  void explain_by_thread(CallId launch, Interval time) {
    const ThreadId thread = trace_.calls[launch].thread;
    Nanos at = time.start;
    for (const HostActivity::Busy& call : host_.calls_after(thread, at)) {
      if (call.time.start >= time.end) break;
      const IdleCause cause = cause_of(call);
      if (is_short_ && cause == IdleCause::kLaunch) continue;
      const Interval part = call.time.clipped_to(time);
      add_host(launch, {at, part.start}, {}, is_short_ ? IdleCause::kLaunch : IdleCause::kHostWork);
      add_host(launch, part, call.name, cause);
      at = part.end;
    }
    add_host(launch, {at, time.end}, {}, is_short_ ? IdleCause::kLaunch : IdleCause::kHostWork);
  }

  IdleCause cause_of(const HostActivity::Busy& call) const {
    const Nanos length = call.time.duration();
    switch (call.purpose) {
      case CallPurpose::kEnqueue:
        return length > kSlowLaunch ? IdleCause::kOtherCall : IdleCause::kLaunch;
      case CallPurpose::kSync: return IdleCause::kSync;
      case CallPurpose::kAllocation: return IdleCause::kAllocation;
      case CallPurpose::kCopy:
        return length > kQuickCall ? IdleCause::kCopyCall : IdleCause::kLaunch;
      case CallPurpose::kOtherCuda: return is_short_ ? IdleCause::kLaunch : IdleCause::kOtherCall;
      case CallPurpose::kOs: return is_short_ ? IdleCause::kLaunch : IdleCause::kHostWait;
    }
    return IdleCause::kUnknown;
  }

  void add_host(CallId launch, Interval time, StringId call, IdleCause cause) {
    if (time.start >= time.end) return;
    using enum IdleCause;
    if (is_drained_ && (cause == kLaunch || cause == kHostWork || cause == kHostWait))
      return add_to_drain(time);
    const ThreadId thread = trace_.calls[launch].thread;
    if (cause == IdleCause::kLaunch) return add({time, op_region_, thread, {}, cause});
    while (time.start < time.end) {
      auto [region, until] = analysis_.region_at(thread, time.start);
      if (const ThreadId parent_thread =
              region == kRootRegion ? parent_thread_of(launch) : kNone<ThreadId>;
          parent_thread != kNone<ThreadId>) {
        const auto inherited = analysis_.region_at(parent_thread, time.start);
        region = inherited.first;
        until = std::min(until, inherited.second);
      }
      add({{time.start, std::min(until, time.end)}, region, thread, call, cause});
      time.start = until;
    }
  }

  ThreadId parent_thread_of(CallId launch) const {
    const RangeId outermost = outermost_range(trace_.calls[launch]);
    return outermost == kNone<RangeId> ? parent_threads_.of(launch) : parent_threads_.of(outermost);
  }

  void add_to_drain(Interval time) {
    drain_.blame.time = time;
    add(drain_.blame);
  }

  void add(const IdleStretch& stretch) {
    if (stretch.time.start >= stretch.time.end) return;
    account_.idle_by_cause.at(static_cast<size_t>(stretch.cause)) += stretch.time.duration();
    const auto blame = [](const IdleStretch& of) {
      return std::tie(of.cause, of.region, of.thread, of.call);
    };
    if (last_ && last_->time.end == stretch.time.start && blame(*last_) == blame(stretch)) {
      last_->time.end = stretch.time.end;
    } else {
      if (last_) account_.idle.push_back(*last_);
      last_ = stretch;
    }
  }

  const Analysis& analysis_;
  const Trace& trace_ = analysis_.trace();
  const Launches& launches_ = analysis_.launches();
  const RegionTree& tree_ = analysis_.regions();
  const RangeIndex& index_ = analysis_.range_index();
  const ParentThreads& parent_threads_ = analysis_.attribution().parent_threads();
  const HostActivity& host_;
  GpuAccount& account_;
  Drain drain_;
  /// It may yet grow, so it is not in the account.
  std::optional<IdleStretch> last_;
  // Of the gap in hand.
  RegionId op_region_ = kRootRegion;
  bool is_short_ = false;
  bool is_drained_ = false;
};

std::vector<GpuAccount> group_ops_by_gpu(const Trace& trace) {
  std::vector<GpuAccount> accounts(trace.gpus.size());
  for (const OpId id : trace.ops.ids()) {
    const Stream& stream = trace.streams[trace.ops[id].stream];
    GpuAccount& account = accounts[index_of(stream.gpu)];
    const std::optional<int64_t> rank = trace.processes[stream.process].rank;
    account.rank = account.ops.empty() || account.rank == rank ? rank : std::nullopt;
    account.gpu = stream.gpu;
    account.ops.push_back(id);
  }
  std::erase_if(accounts, [](const GpuAccount& account) { return account.ops.empty(); });
  sort_by(accounts, [&](const GpuAccount& of) {
    return std::tie(trace.gpus[of.gpu].recording, trace.gpus[of.gpu].number);
  });
  for (GpuAccount& account : accounts) {
    sort_by(account.ops, [&](OpId id) { return trace.ops[id].time.start; });
    account.use = measure_utilization(trace, account.ops);
    account.busy = total_length(account.use.busy);
  }
  return accounts;
}

}  // namespace

std::vector<GpuAccount> account_for_gpus(const Analysis& analysis) {
  std::vector<GpuAccount> accounts;
  std::optional<HostActivity> host;
  parallel_for(2, [&](size_t half) {
    if (half == 0) host.emplace(analysis.trace());
    if (half == 1) accounts = group_ops_by_gpu(analysis.trace());
  });
  parallel_for(accounts.size(),
               [&](size_t i) { GapExplainer(analysis, *host, accounts[i]).explain_all(); });
  return accounts;
}

}  // namespace gpuprof::analysis
