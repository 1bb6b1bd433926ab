#include "analysis/ranks/rank_summary.h"

#include "analysis/diagnosis/idle.h"
#include "analysis/pytorch/range_names.h"
#include "analysis/steps/steps.h"
#include "base/text/text.h"

namespace gpuprof::analysis::ranks {
namespace {

using namespace std::chrono_literals;

/// The work that waited for a collective may seem to start this long before its end.
constexpr Nanos kEarlyStart = 20us;

/// Each GPU gets a copy of its process's steps and pauses, unless the process has more than this.
constexpr size_t kMostGpusInProcess = 64;

/// When a process was in its data loader, and when it collected garbage.
struct HostPauses {
  std::vector<Interval> loading;
  std::vector<Interval> collecting;
};

IdVector<ProcessId, HostPauses> find_host_pauses(const Analysis& analysis) {
  const Trace& trace = analysis.trace();
  IdVector<ProcessId, HostPauses> pauses(trace.processes.size());
  // gpuprof's name, and that of PyTorch's profiler.
  const std::array names = {trace.strings.find(kGarbageCollection),
                            trace.strings.find("Python GC")};
  const PytorchRoles& roles = analysis.pytorch_roles();
  for (const RangeId id : trace.ranges.ids()) {
    const StringId name = trace.ranges[id].name;
    const bool collects = holds(names, name);
    if (!collects &&
        !(roles.any() && roles.of(name, trace.ranges[id].domain) == PytorchRole::kLoader))
      continue;
    HostPauses& own = pauses[trace.process_id(trace.ranges[id].thread)];
    (collects ? own.collecting : own.loading).push_back(trace.ranges[id].time);
  }
  if (names[1] == kNone<StringId>) return pauses;
  trace.for_each<PythonCall>(kPythonCall, [&](const PythonCall& call) {
    if (call.name == names[1])
      pauses[trace.process_id(call.thread)].collecting.push_back(call.time);
  });
  return pauses;
}

/// How far the host's launches ran ahead of the GPU.
class LaunchHistory {
 public:
  /// `ops` are in order of their starts.
  LaunchHistory(const Analysis& analysis, std::span<const OpId> ops, const auto& communicates) {
    const Trace& trace = analysis.trace();
    Nanos drained = Nanos::min();
    for (const OpId id : ops) {
      const GpuOp op = trace.ops[id];
      if (const CallId call = analysis.launches()[id]; call != kNone<CallId>) {
        const Nanos time = trace.calls[call].time.start;
        launches_.push_back({time, communicates(op) ? Nanos::min() : op.time.end, time >= drained});
      }
      drained = std::max(drained, op.time.end);
    }
    sort_by(launches_, [](const Launch& launch) { return launch.time; });
    for (size_t i = 1; i < launches_.size(); ++i)
      launches_[i].computed = std::max(launches_[i].computed, launches_[i - 1].computed);
    for (size_t i = launches_.size(); i-- > 1;) {
      const Launch& next = launches_[i];
      launches_[i - 1].pause =
          std::max(next.time - launches_[i - 1].time, next.finds_gpu_idle ? Nanos(0) : next.pause);
    }
  }

  /// When the compute that was launched up to `time` had ended.
  Nanos computed_by(Nanos time) const {
    const Launch* launch = last_by(time);
    return launch != nullptr ? launch->computed : Nanos::min();
  }

  /// The longest that the host paused from `time` until the GPU had caught up with it. A host that
  /// launches on lets the GPU make up for a wait, so a wait costs no more than this.
  Nanos pause_after(Nanos time) const {
    const Launch* launch = last_by(time);
    return launch != nullptr ? launch->pause : Nanos::max();
  }

 private:
  struct Launch {
    Nanos time;
    Nanos computed;
    bool finds_gpu_idle;
    Nanos pause = Nanos::max();
  };

  const Launch* last_by(Nanos time) const {
    const auto later = std::ranges::upper_bound(launches_, time, {}, &Launch::time);
    return later == launches_.begin() ? nullptr : &*std::prev(later);
  }

  std::vector<Launch> launches_;
};

class RankSummarizer {
 public:
  RankSummarizer(const Analysis& analysis, ProcessId process, GpuId gpu, std::vector<OpId> ops)
      : analysis_(analysis), process_(trace_.processes[process]), gpu_(gpu), ops_(std::move(ops)) {
    sort_by(ops_, [this](OpId id) { return trace_.ops[id].time.start; });
    use_ = measure_utilization(trace_, ops_);
    std::vector<Interval> own = use_.compute;
    append(own, use_.copy);
    own_work_ = union_of(std::move(own));
  }

  RankSummary summarize(const std::optional<Steps>& steps, const HostPauses& pauses,
                        CollectiveCatalog& catalog) && {
    describe();
    if (!use_.communication.empty()) add_runs(catalog);
    add_steps(steps, pauses);
    return std::move(summary_);
  }

 private:
  bool communicates(const GpuOp& op) {
    const auto classify = [&] { return static_cast<char>(trace_.communicates(op.name)); };
    return op.kind == OpKind::kKernel && communicates_.get(op.name, classify) != 0;
  }

  void describe() {
    const Recording& recording = trace_.recordings[process_.recording];
    summary_ = {.path = recording.path,
                .file = index_of(process_.recording),
                .rank = std::max<int64_t>(process_.rank.value_or(-1), -1),
                .is_rank_guessed = recording.is_rank_guessed,
                .pid = process_.pid,
                .device = trace_.gpus[gpu_].number,
                .world_size = world_size_of(recording),
                .wall_clock_origin = std::clamp<int64_t>(recording.wall_clock_origin.value_or(0), 0,
                                                         kTimeLimit.count()),
                .host = recording.host,
                .is_damaged = find_by(recording.diagnostics, &Diagnostic::severity,
                                      Severity::kLoss) != nullptr,
                .is_partial = analysis_.options().selects_kernels ||
                              (!trace_.left_out.empty() &&
                               total_length(trace_.left_out[gpu_]) > total_length(use_.busy) / 100),
                .shift = recording.shift,
                .span = use_.span,
                .events = ops_.size() +
                          (trace_.calls.size() + trace_.ranges.size()) / trace_.processes.size()};
    const Counter* clock = trace_.find_metric(gpu_, name_of(Metric::kSmClock));
    if (clock == nullptr) return;
    double count = 0;
    for (const Counter::Sample& sample : clock->samples) {
      if (use_.span.contains({sample.time, sample.time}))
        summary_.sm_clock += (sample.value - summary_.sm_clock) / ++count;
    }
  }

  /// The time at the end of a collective in which the GPU had nothing else to run.
  Nanos exposed_end(Interval time) const {
    const Nanos slack =
        std::min(std::max(kEarlyStart, time.duration() / 1000), time.duration() / 2);
    const auto later = std::ranges::lower_bound(own_work_, time.end - slack, {}, &Interval::start);
    const Nanos from = later == own_work_.begin() ? time.start : std::prev(later)->end;
    return time.end - std::clamp(from, time.start, time.end);
  }

  void add_runs(CollectiveCatalog& catalog) {
    constexpr Nanos kBackToBack = 50us;
    const LaunchHistory history(analysis_, ops_, [this](auto& op) { return communicates(op); });
    std::map<Channel, uint32_t> channels;
    DenseMap<StreamId, Nanos> last_ends;
    for (const OpId id : ops_) {
      const GpuOp op = trace_.ops[id];
      if (!communicates(op)) continue;
      const Collective call = catalog.of(id);
      const uint32_t stream = trace_.streams[op.stream].number;
      const Channel channel{
          call.communicator,      call.group,
          call.operation,         call.communicator.empty() ? stream : 0,
          call.ranks.value_or(0), is_point_to_point(call.operation) ? call.peer.value_or(-1) : -1};
      CollectiveRun run{
          .time = op.time,
          .ready = op.time.start,
          .stall = exposed_end(op.time),
          .bytes = size_of(call),
          .sequence = is_point_to_point(call.operation) ? -1 : call.sequence.value_or(-1),
          .channel = channels.try_emplace(channel, channels.size()).first->second,
          .stream = stream};
      run.stall = std::min(run.stall, history.pause_after(op.time.end - run.stall));
      Nanos& last_end = last_ends.get(op.stream, [] { return -kTimeLimit; });
      if (const CallId launch = analysis_.launches()[id];
          launch != kNone<CallId> && op.time.start - last_end < kBackToBack) {
        const Interval call_time = trace_.calls[launch].time;
        run.ready =
            std::min(run.ready, std::max(call_time.end, history.computed_by(call_time.start)));
      }
      last_end = op.time.end;
      summary_.runs.push_back(run);
    }
    sort_by(summary_.runs, [](const CollectiveRun& run) { return run.time.end; });
    summary_.runs.shrink_to_fit();
    summary_.channels.resize(channels.size());
    // Ranks number their streams differently, but make them in the same order.
    std::array<DenseIndex<uint32_t>, kOperationNames.size()> lanes;
    for (const auto& [channel, number] : channels) {
      Channel& kept = summary_.channels[number] = channel;
      if (kept.communicator.empty())
        kept.lane = lanes.at(index_of(kept.operation)).insert(kept.lane);
    }
  }

  /// That of the whole array, of which a rank's input may be one part.
  static int64_t size_of(const Collective& call) {
    const bool is_one_part = call.operation == Operation::kAllGather ||
                             (call.operation == Operation::kReduceScatter && call.group.empty());
    int64_t bytes = call.bytes.value_or(-1);
    if (!is_one_part || bytes < 0) return bytes;
    return call.ranks && !__builtin_mul_overflow(bytes, *call.ranks, &bytes) ? bytes : -1;
  }

  std::vector<Interval> equal_parts() const {
    constexpr int kParts = 16;
    const Nanos length = use_.span.duration() / kParts;
    return mapped(IdRange<int>(kParts), [&](int i) {
      return Interval{use_.span.start + i * length, use_.span.start + (i + 1) * length};
    });
  }

  void add_steps(const std::optional<Steps>& steps, const HostPauses& pauses) {
    summary_.has_steps = steps.has_value();
    summary_.has_named_steps = steps && steps->is_named;
    summary_.warm_up = steps ? steps->warm_up : 0;
    summary_.steps = steps ? steps->times : equal_parts();
    const Nanos long_gap =
        std::max<Nanos>(1ms, use_.span.duration() / std::ssize(summary_.steps) / 50);
    std::vector<Interval> times;
    for (const Interval step : summary_.steps) {
      const auto later = std::ranges::upper_bound(summary_.runs, step.end, {},
                                                  [](auto& run) { return run.time.end; });
      const Nanos split = later == summary_.runs.begin()
                              ? step.start
                              : std::max(step.start, std::prev(later)->time.end);
      append(times, {Interval{step.start, split}, Interval{split, step.end}});
    }

    std::vector<Interval> inputs = pauses.loading;
    std::vector<int64_t> blocks(times.size());
    size_t step = 0;
    Nanos drained = use_.span.start;
    for (const OpId& id : ops_) {
      const GpuOp op = trace_.ops[id];
      const Interval gap{std::exchange(drained, std::max(drained, op.time.end)), op.time.start};
      if (gap.duration() >= long_gap) summary_.gaps.push_back(gap);
      if (gap.duration() >= 1ms &&
          upload_that_opens(trace_, std::span(ops_).subspan(&id - ops_.data())) == Upload::kBulk)
        inputs.push_back(gap);
      while (step + 1 < times.size() && op.time.start >= times[step + 1].start) ++step;
      if (op.kind != OpKind::kKernel || communicates(op) || op.time.start < times[step].start)
        continue;
      const Dimensions grid = trace_.kernels[op.row].grid;
      size_t part = step;
      while (part + 1 < times.size() &&
             op.time.start + std::min(kEarlyStart, op.time.duration() / 2) >= times[part + 1].start)
        ++part;
      add_to(blocks[part], std::llround(std::min(1.0 * grid[0] * grid[1] * grid[2], 1e15)));
    }
    const IntervalSet collecting = difference_of(union_of(pauses.collecting), use_.busy);
    const IntervalSet loading =
        difference_of(difference_of(union_of(std::move(inputs)), use_.busy), collecting);
    for (size_t i = 0; i < times.size(); ++i)
      summary_.work.push_back({times[i], overlap(own_work_, times[i]), overlap(loading, times[i]),
                               overlap(collecting, times[i]), blocks[i]});
  }

  const Analysis& analysis_;
  const Trace& trace_ = analysis_.trace();
  const Process& process_;
  GpuId gpu_;
  std::vector<OpId> ops_;
  Utilization use_;
  /// All but communication.
  IntervalSet own_work_;
  DenseMap<StringId, char> communicates_;
  RankSummary summary_;
};

}  // namespace

int64_t world_size_of(const Recording& recording) {
  for (const char* name : {"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const auto size = parse_integer(value_or(recording.environment, name))) return *size;
  }
  return 0;
}

std::vector<RankSummary> summarize_ranks(const Analysis& analysis) {
  const Trace& trace = analysis.trace();
  struct Owner {
    ProcessId process;
    GpuId gpu;
  };
  DenseMap<Owner, std::vector<OpId>> ops;
  for (const OpId id : trace.ops.ids()) {
    const Stream& stream = trace.streams[trace.ops[id].stream];
    ops[{stream.process, stream.gpu}].push_back(id);
  }
  DenseIndex<ProcessId> processes;
  IdVector<ProcessId, size_t> gpu_counts(trace.processes.size());
  for (size_t i = 0; i < ops.size(); ++i) {
    processes.insert(ops.key(i).process);
    ++gpu_counts[ops.key(i).process];
  }
  const auto steps = find_steps_of(analysis, processes.keys());
  const auto pauses = find_host_pauses(analysis);
  CollectiveCatalog catalog(analysis);
  std::vector<RankSummary> summaries;
  for (size_t i = 0; i < ops.size(); ++i) {
    const auto [process, gpu] = ops.key(i);
    RankSummarizer summarizer(analysis, process, gpu, std::move(ops.value(i)));
    summaries.push_back(
        gpu_counts[process] > kMostGpusInProcess
            ? std::move(summarizer).summarize(std::nullopt, {}, catalog)
            : std::move(summarizer)
                  .summarize(steps[processes.insert(process)], pauses[process], catalog));
  }
  return summaries;
}

}  // namespace gpuprof::analysis::ranks
