#include "analysis/elapsed/gpu_group.h"
#include "analysis/elapsed/timing.h"

namespace gpuprof::analysis {
namespace {

/// A group that could stand for the job.
struct GroupPace {
  const GpuGroup* group = nullptr;
  const Steps* steps = nullptr;
  double time = 0;
  /// Without its waits for other groups.
  double own_time = 0;
  /// The longest median step of any group.
  double median = 0;
};

/// Ranks that wait for each other take equally long, so the one that waits least sets the pace.
GroupPace slowest_of(const std::vector<GroupPace>& paces) {
  constexpr double kInStep = 0.97;
  const double longest = std::ranges::max(paces, {}, &GroupPace::time).time;
  return std::ranges::max(paces, {}, [longest](const GroupPace& pace) {
    return std::pair(pace.time >= kInStep * longest, pace.own_time);
  });
}

/// Ranks can mark one loop by different kernels, and a helper process can have another loop.
bool is_same_loop_of_job(const Steps& main, const Steps& other) {
  const auto [fewer, more] = std::minmax({main.times.size(), other.times.size()});
  return (main.region == other.region && main.marker == other.marker) || more - fewer <= 1;
}

class GpuTimer {
 public:
  GpuTimer(const Analysis& analysis, const Diagnosis& diagnosis)
      : analysis_(analysis), diagnosis_(diagnosis), groups_(group_gpus(analysis, diagnosis.gpus)) {
    for (const GpuGroup& group : groups_) {
      for (const RecordingId recording : group.recordings) spans_[recording].include(group.span);
    }
  }

  GpuTiming time() const {
    GpuTiming timing;
    const GpuGroup& group = *slowest_run().group;
    const Interval run = run_of(group);
    PeriodMeter meter;
    meter.measure(timing.run, {{run}}, run);

    Interval whole = run;
    const IdVector<RecordingId, Interval> ranges = range_spans(trace_);
    for (const RecordingId recording : group.recordings) whole.include(ranges[recording]);
    const Interval tail{run.end, whole.end};
    timing.head = host_time_in(group, {whole.start, run.start});
    timing.tail = host_time_in(group, tail);
    meter.measure(timing.run_with_tail, {{{run.start, whole.end}}}, {run.start, whole.end});

    std::vector<std::optional<Steps>> steps;
    const GroupPace loop = slowest_loop(steps);
    if (loop.group != nullptr) timing.loop.emplace();
    if (loop.group == &group) measure_loop(*timing.loop, *loop.steps, loop.median, run, meter);
    add_gpu_time(analysis_, group, run, meter);
    if (tail.start < tail.end) {
      const auto is_ours = [&](ThreadId thread) { return is_of(group, thread); };
      add_host_time(analysis_, main_thread(analysis_, tail, is_ours), tail, meter);
    }
    meter.finish();
    timing.run.rank = timing.run_with_tail.rank = rank_of(group);
    timing.is_window = is_window();
    if (loop.group == nullptr) return timing;

    if (loop.group != &group) {
      PeriodMeter loop_meter;
      measure_loop(*timing.loop, *loop.steps, loop.median, run_of(*loop.group), loop_meter);
      add_gpu_time(analysis_, *loop.group, run_of(*loop.group), loop_meter);
      loop_meter.finish();
    }
    timing.loop->median.rank = timing.loop->mean.rank = rank_of(*loop.group);
    return timing;
  }

 private:
  std::optional<int64_t> rank_of(const GpuGroup& group) const {
    return groups_.size() > 1 ? trace_.processes[group.main_process].rank : std::nullopt;
  }

  /// By --duration or a selection, or else it starts with work whose launch came before it.
  bool is_window() const {
    const auto lacks_launch = [this](OpId id) {
      return analysis_.launches()[id] == kNone<CallId> && !is_migration(trace_, trace_.ops[id]);
    };
    const std::vector<OpId>& ops = diagnosis_.gpus.front().ops;
    return trace_.holds_selection() || !trace_.recordings.front().setting("duration").empty() ||
           !trace_.recordings.front().setting("duration_frames").empty() ||
           (lacks_launch(ops.front()) && !lacks_launch(ops.back()));
  }

  bool is_of(const GpuGroup& group, ThreadId thread) const {
    return group.recordings.contains(trace_.process_of(thread).recording);
  }

  /// The processes of a recording are one run. Separate recordings need not have started together.
  Interval run_of(const GpuGroup& group) const {
    Interval run = Interval::nothing();
    for (const RecordingId recording : group.recordings) run.include(spans_[recording]);
    return run;
  }

  /// CUDA's own start-up and shutdown vary too much to compare.
  Nanos host_time_in(const GpuGroup& group, Interval time) const {
    if (time.start >= time.end) return {};
    std::vector<Interval> calls;
    for (const Call& call : trace_.calls) {
      if (call.time.touches(time) && is_of(group, call.thread)) calls.push_back(call.time);
    }
    return time.duration() - overlap(union_of(std::move(calls)), time);
  }

  GroupPace slowest_run() const {
    return slowest_of(mapped(groups_, [this](const GpuGroup& group) {
      const Nanos own = group.span.duration() - total_length(group.waits);
      return GroupPace{&group, nullptr, static_cast<double>(run_of(group).duration().count()),
                       static_cast<double>(own.count())};
    }));
  }

  /// No group if there are no steps. `steps` is filled with what the result may point to.
  GroupPace slowest_loop(std::vector<std::optional<Steps>>& steps) const {
    if (!diagnosis_.steps) return {};
    if (groups_.size() == 1)
      return {groups_.data(), &*diagnosis_.steps, 0, 0, diagnosis_.steps->period.median};
    steps = find_steps_of(analysis_,
                          mapped(groups_, [](const GpuGroup& one) { return one.main_process; }));
    std::vector<GroupPace> paces;
    for (size_t i = 0; i < groups_.size(); ++i) {
      const std::optional<Steps>& own = steps[i];
      if (!own || !is_same_loop_of_job(*diagnosis_.steps, *own)) continue;
      const std::span<const Interval> times = own->timed();
      const Nanos waits = overlap(groups_[i].waits, {times.front().start, times.back().end});
      const double wait = static_cast<double>(waits.count()) / static_cast<double>(times.size());
      paces.push_back({&groups_[i], &*own, own->period.mean, own->period.mean - wait});
    }
    if (paces.empty()) return {};
    GroupPace slowest = slowest_of(paces);
    for (const GroupPace& pace : paces)
      slowest.median = std::max(slowest.median, pace.steps->period.median);
    return slowest;
  }

  const Analysis& analysis_;
  const Trace& trace_ = analysis_.trace();
  const Diagnosis& diagnosis_;
  const std::vector<GpuGroup> groups_;
  IdVector<RecordingId, Interval> spans_ =
      IdVector<RecordingId, Interval>(trace_.recordings.size(), Interval::nothing());
};

}  // namespace

GpuTiming time_gpu_work(const Analysis& analysis, const Diagnosis& diagnosis) {
  return GpuTimer(analysis, diagnosis).time();
}

}  // namespace gpuprof::analysis
