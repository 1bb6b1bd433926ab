#include "analysis/diagnosis/idle.h"

#include "analysis/core/analysis.h"
#include "analysis/diagnosis/host_activity.h"
#include "analysis/graphics/queue_work.h"
#include "analysis/replay/graph.h"
#include "model/graphics.h"

namespace gpuprof::analysis {
namespace {

using namespace std::chrono_literals;
using Doing = HostActivity::Doing;

constexpr Nanos kShortGap = replay::kLongestDispatch;
/// Up to this, work that is already queued is just getting started.
constexpr Nanos kQueueLatency = 50us;
/// A copy call that takes longer is moving data itself, or waiting.
constexpr Nanos kQuickCall = 20us;
/// Host work that takes longer, and ends with an upload, is making that input.
constexpr Nanos kShortestInputWork = 1ms;
/// GPU times are interpolated onto the host's clock.
constexpr Nanos kClockSlack = 10us;

IntervalSet graphics_time_on(const Trace& trace, GpuId gpu) {
  if (!has_graphics(trace)) return {};
  std::map<ProcessId, bool> is_here;
  for (const Stream& stream : trace.streams)
    is_here.try_emplace(stream.process, true).first->second &= stream.gpu == gpu;
  std::vector<Interval> times;
  for (const auto& [process, is_only_here] : is_here) {
    if (is_only_here) append(times, graphics_busy_time(trace, process));
  }
  return union_of(std::move(times));
}

/// Goes through one GPU's gaps in order, and explains each by the launch that ended it.
class GapExplainer {
 public:
  GapExplainer(const Analysis& analysis, const HostActivity& host, GpuAccount& account)
      : analysis_(analysis), host_(host), account_(account) {}

  void explain_all() {
    OpId last_to_end = account_.ops.front();
    for (const OpId& op : account_.ops) {
      const Interval gap{trace_.ops[last_to_end].time.end, trace_.ops[op].time.start};
      if (gap.start < gap.end) {
        upload_ = gap.duration() > kShortGap
                      ? upload_that_opens(
                            trace_, std::span(account_.ops).subspan(&op - account_.ops.data()))
                      : Upload::kNone;
        explain(gap, last_to_end, op);
      }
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
    is_short_ = launches_throughout(thread, {late.start, trace_.calls[launch].time.start});
    makes_input_ = upload_ == Upload::kBulk && late.duration() > kShortestInputWork;
    if (handover > late.start) explain_by_thread(previous, {late.start, handover});
    explain_by_thread(launch, {handover, late.end});
  }

  /// True if the thread never pauses for long between launches, as when it serves several GPUs.
  bool launches_throughout(ThreadId thread, Interval time) const {
    if (time.duration() <= kShortGap) return true;
    for (const HostActivity::Busy& call : host_.calls_after(thread, time.start)) {
      if (call.time.start >= time.end || call.time.start - time.start > kShortGap) break;
      if (call.doing == Doing::kLaunch || call.doing == Doing::kCopy) time.start = call.time.end;
    }
    return time.duration() <= kShortGap;
  }

  /// When a thread that was waiting for work at `time` got some.
  Nanos woke_at(const Call& launch, Nanos time) const {
    const RangeId outermost = outermost_range(launch);
    if (outermost != kNone<RangeId> && trace_.ranges[outermost].time.start > time)
      return trace_.ranges[outermost].time.start;
    for (const HostActivity::Busy& call : host_.calls_after(launch.thread, time))
      return call.doing == Doing::kBlocked && call.time.start < time ? call.time.end : time;
    return time;
  }

  RangeId outermost_range(const Call& call) const {
    return index_.outermost(index_.innermost(call.thread, call.time));
  }

  void note_drain(ThreadId thread, Nanos drained_at) {
    for (const HostActivity::Busy& call : host_.calls_after(thread, drained_at - kClockSlack)) {
      if (call.time.start >= drained_at) return;
      const bool blocks = call.doing == Doing::kSync || call.doing == Doing::kCopy ||
                          call.doing == Doing::kAllocation;
      if (!blocks || call.time.start == drain_.call_start) continue;
      const Interval blocked{call.time.start, drained_at};
      // A copy's own time is not spent waiting for other work.
      const Nanos lead =
          overlap(call.doing == Doing::kCopy ? account_.use.compute : account_.use.busy, blocked);
      if (lead <= drain_.lead) continue;
      const IdleCause cause =
          call.doing == Doing::kAllocation ? IdleCause::kAllocation : IdleCause::kSync;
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
      // A message cannot be sent before its data is ready, so the wait for that is not to blame.
      const bool was_drained = is_drained_;
      is_drained_ &= call.doing != Doing::kCommunication && call.doing != Doing::kMedia;
      add_host(launch, part, call.name, cause);
      is_drained_ = was_drained;
      at = part.end;
    }
    add_host(launch, {at, time.end}, {}, is_short_ ? IdleCause::kLaunch : IdleCause::kHostWork);
  }

  IdleCause cause_of(const HostActivity::Busy& call) const {
    switch (call.doing) {
      case Doing::kLaunch:
      case Doing::kOrdering: return IdleCause::kLaunch;
      case Doing::kSync: return IdleCause::kSync;
      case Doing::kAllocation: return IdleCause::kAllocation;
      case Doing::kCopy:
        return call.time.duration() > kQuickCall ? IdleCause::kCopyCall : IdleCause::kLaunch;
      case Doing::kLoading: return IdleCause::kOtherCall;
      case Doing::kFullQueue: return IdleCause::kDependency;
      case Doing::kOtherCuda: return is_short_ ? IdleCause::kLaunch : IdleCause::kOtherCall;
      case Doing::kMedia:
      case Doing::kCommunication: return IdleCause::kHostWait;
      case Doing::kBlocked: return is_short_ ? IdleCause::kLaunch : IdleCause::kHostWait;
    }
    return IdleCause::kUnknown;
  }

  void add_host(CallId launch, Interval time, StringId call, IdleCause cause) {
    if (time.start >= time.end) return;
    using enum IdleCause;
    const bool is_input =
        (cause == kHostWait && upload_ != Upload::kNone) || (cause == kHostWork && makes_input_);
    if (is_drained_ && !is_input && (cause == kLaunch || cause == kHostWork || cause == kHostWait))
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
      if (cause == kHostWork) {
        const auto [library_call, library_until] = host_.library_call_at(thread, time.start);
        call = library_call;
        until = std::min(until, library_until);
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

  /// While the GPU draws, its CUDA work waits for no fault of the host's.
  void add(IdleStretch stretch) {
    const Interval time = stretch.time;
    for (auto drawing = std::ranges::upper_bound(graphics_, time.start, {}, &Interval::end);
         drawing != graphics_.end() && drawing->start < time.end; ++drawing) {
      stretch.time.end = drawing->start;
      append(stretch);
      append(
          {drawing->clipped_to(time), stretch.region, kNone<ThreadId>, {}, IdleCause::kDependency});
      stretch.time = {drawing->end, time.end};
    }
    append(stretch);
  }

  void append(const IdleStretch& stretch) {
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
  /// Only that of a process which uses no other GPU is known to be on this one.
  const IntervalSet graphics_ = graphics_time_on(trace_, account_.gpu);
  Drain drain_;
  /// It may yet grow, so it is not in the account.
  std::optional<IdleStretch> last_;
  // Of the gap in hand.
  RegionId op_region_ = kRootRegion;
  Upload upload_ = Upload::kNone;
  bool makes_input_ = false;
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

Upload upload_that_opens(const Trace& trace, std::span<const OpId> ops) {
  // Less is a scalar or a table of pointers, which operators send all the time.
  constexpr int64_t kLeastInput = 4096;
  // Labels or a memset may go first.
  constexpr size_t kOpsAfterGap = 3;
  Upload found = Upload::kNone;
  for (const OpId id : ops.first(std::min(ops.size(), kOpsAfterGap))) {
    const GpuOp op = trace.ops[id];
    if (!op.is_transfer()) break;
    if (op.kind != OpKind::kCopy || trace.transfer(op).kind != CopyKind::kHostToDevice) continue;
    // Zero if the trace does not say.
    if (const int64_t bytes = trace.transfer(op).bytes; bytes >= kLeastInput || bytes == 0)
      return Upload::kBulk;
    found = Upload::kSmall;
  }
  return found;
}

std::vector<GpuAccount> account_for_gpus(const Analysis& analysis) {
  std::vector<GpuAccount> accounts;
  std::optional<HostActivity> host;
  parallel_for(2, [&](size_t half) {
    if (half == 0) host.emplace(analysis.trace(), analysis.launches());
    if (half == 1) accounts = group_ops_by_gpu(analysis.trace());
  });
  parallel_for(accounts.size(),
               [&](size_t i) { GapExplainer(analysis, *host, accounts[i]).explain_all(); });
  return accounts;
}

}  // namespace gpuprof::analysis
