#include "analysis/compare/digest.h"

#include <cmath>

#include "analysis/compare/noise.h"
#include "analysis/compare/repeats.h"
#include "analysis/diagnosis/staged_copies.h"
#include "base/text/text.h"
#include "model/graphics.h"
#include "model/names/names.h"
#include "model/reader.h"

namespace gpuprof::analysis {
namespace {

/// Adds events up into a Tally. They must come in order of time.
class TallyBuilder {
 public:
  struct Event {
    Nanos duration{};
    int64_t bytes = 0;
    double threads = 0;
    /// Counted from the end of the warm-up; nothing for an event outside those steps.
    std::optional<size_t> step = std::nullopt;
    /// How much longer it took than the mean of its like, if that is known.
    std::optional<double> excess = std::nullopt;
  };

  explicit TallyBuilder(Tally blank) : tally_(std::move(blank)) {}

  void add(const Event& event);
  Tally finish(size_t steady_steps) &&;

 private:
  void close_step();

  Tally tally_;
  Variance instances_;
  Variance steps_;
  std::optional<size_t> open_step_;
  double open_step_time_ = 0;
};

void TallyBuilder::add(const Event& event) {
  const Amount amount{1, static_cast<double>(event.duration.count()),
                      static_cast<double>(event.bytes), event.threads};
  tally_.whole.add(amount);
  tally_.durations.push_back(event.duration.count());
  if (event.excess) instances_.add(*event.excess);
  if (!event.step) return;
  if (event.step != open_step_) close_step();
  open_step_ = event.step;
  open_step_time_ += amount.time;
  tally_.per_step.add(amount);
}

void TallyBuilder::close_step() {
  if (open_step_) steps_.add(std::exchange(open_step_time_, 0));
}

Tally TallyBuilder::finish(size_t steady_steps) && {
  close_step();
  Amount& whole = tally_.whole;
  Amount& step = tally_.per_step;
  whole.error = instances_.error_of_sum();
  if (step.count == 0) return std::move(tally_);

  const std::optional<double> across_steps = steps_.error_of_sum(steady_steps);
  const auto count = static_cast<double>(steady_steps);
  if (const auto error = least_error(across_steps, whole.error)) step.error = *error / count;
  // The steps speak for the whole only if most of its time lies in them.
  if (across_steps && step.time * 2 > whole.time)
    whole.error = least_error(whole.error, *across_steps * std::sqrt(whole.time / step.time));
  step = {step.count / count, step.time / count, step.bytes / count, step.threads / count,
          step.error};
  return std::move(tally_);
}

class DigestBuilder {
 public:
  DigestBuilder(const Trace& trace, const RegionOptions& options)
      : trace_(trace),
        analysis_(trace, options),
        tree_(analysis_.regions()),
        diagnosis_(diagnose(analysis_, Pricing::kCostsOnly)),
        host_steps_(trace.ops.empty() ? find_host_steps(analysis_) : std::nullopt),
        steps_(diagnosis_.steps ? &*diagnosis_.steps
               : host_steps_    ? &host_steps_->steps
                                : nullptr),
        steady_steps_(count_steady_steps()) {}

  void fill(Digest& digest) && {
    for (const Diagnostic& note : analysis_.health()) {
      // Each rank is timed by its own clock.
      if (note.code == "no-wall-clock") continue;
      (note.severity == Severity::kLoss ? digest.losses : digest.doubts).push_back(note.text());
    }
    parallel_for(2, [&](size_t half) { half == 0 ? add_tallies(digest) : add_timings(digest); });
    digest.has_frames = diagnosis_.frames.has_value();
    digest.advice_on_frames = diagnosis_.advice_on_frames;
    digest.has_media = !diagnosis_.media_time.empty();
    if (steps_ == nullptr) return;
    digest.steps = steps_->times.size();
    digest.step_region = steps_->first_region();
  }

 private:
  /// A region's two tallies.
  struct RegionTallies {
    size_t gpu = 0;
    size_t wall = 0;
  };

  void add_tallies(Digest& digest) {
    name_regions();
    add_ops(digest);
    const std::vector<QueueStretch> on_queues = tree_.on_queues(kNone<ProcessId>, kAllTime);
    digest.has_queue_work = !on_queues.empty();
    add_queue_work(on_queues);
    for (TallyBuilder& builder : builders_)
      digest.tallies.push_back(std::move(builder).finish(steady_steps_));
    add_ranges(digest.tallies);
    add_findings(digest.tallies);
    add_gpu_time(on_queues, digest.tallies);
  }

  void add_timings(Digest& digest) const {
    if (!trace_.ops.empty()) digest.gpu = time_gpu_work(analysis_, diagnosis_);
    if (diagnosis_.frames && trace_.ops.empty()) {
      digest.ranges = time_frames(analysis_, *diagnosis_.frames, *steps_);
    } else if (has_own_ranges(trace_) || diagnosis_.frames) {
      // Labels alone do not count: those recorded once say nothing of how long the program ran.
      digest.ranges =
          time_ranges(analysis_, trace_.ops.empty() ? host_steps_ : find_host_steps(analysis_));
    }
    digest.recording = time_recording(trace_);
  }

  size_t tally_for(Tally blank) {
    blank.key = repair_utf8(blank.key.empty() ? blank.name : blank.key);
    const auto [known, is_new] = by_key_.try_emplace({blank.subject, blank.key}, builders_.size());
    if (is_new) builders_.emplace_back(std::move(blank));
    return known->second;
  }

  /// Without the last, if the end of the recording cut it short.
  size_t count_steady_steps() const {
    if (steps_ == nullptr) return 0;
    const size_t count = steps_->times.size() - steps_->warm_up;
    const Interval last = steps_->times.back();
    size_t in_last = 0;
    size_t in_all = 0;
    for (const GpuOp& op : trace_.ops) {
      if (op.time.start < steps_->steady_from() || op.time.start > last.end) continue;
      ++in_all;
      if (op.time.start >= last.start) ++in_last;
    }
    return in_last * count < in_all ? count - 1 : count;
  }

  Interval steady_time() const {
    return {steps_->steady_from(), steps_->times[steps_->warm_up + steady_steps_ - 1].end};
  }

  std::optional<size_t> steady_step_at(Nanos time) const {
    const auto step = steps_ != nullptr ? steps_->step_at(time) : std::nullopt;
    if (!step || *step < steps_->warm_up || *step >= steps_->warm_up + steady_steps_) return {};
    return *step - steps_->warm_up;
  }

  void name_regions() {
    regions_.resize(tree_.regions.size());
    for (const RegionId id : tree_.regions.ids()) {
      if (id == kRootRegion) continue;
      const Region& region = tree_.regions[id];
      const auto make = [&](Subject subject, size_t parent) {
        return tally_for({.subject = subject,
                          .name = tree_.path(id),
                          .alias = std::string(tree_.names[region.name]),
                          .parent = region.depth > 0 ? std::optional(parent) : std::nullopt});
      };
      regions_[id] = {make(Subject::kRegion, regions_[region.parent].gpu),
                      make(Subject::kRegionWall, regions_[region.parent].wall)};
    }
  }

  Tally blank_for(const GpuOp& op, StringId mangled_name) const {
    const Subject subject = op.kind == OpKind::kKernel   ? Subject::kKernel
                            : op.kind == OpKind::kCopy   ? Subject::kCopy
                            : op.kind == OpKind::kMemset ? Subject::kMemset
                                                         : Subject::kGraph;
    const std::string_view mangled = trace_.strings[mangled_name];
    const std::string_view name = trace_.strings[op.name];
    return {.subject = subject,
            .key = op_key(mangled, name),
            .name = std::string(name),
            .alias = std::string(mangled)};
  }

  void add_ops(Digest& digest) {
    if (trace_.ops.empty()) return;
    DenseMap<std::array<uint32_t, 3>, size_t> by_name;
    IdVector<OpId, size_t> tallies;
    DenseMap<size_t, Amount> sums;
    for (const GpuOp& op : trace_.ops) {
      const StringId mangled =
          op.kind == OpKind::kKernel ? trace_.kernels[op.row].mangled_name : StringId{};
      tallies.add(by_name.get({index_of(op.name), index_of(mangled), index_of(op.kind)},
                              [&] { return tally_for(blank_for(op, mangled)); }));
      sums[tallies.back()].add({1, static_cast<double>(op.time.duration().count())});
    }

    const size_t kernels = tally_for({.subject = Subject::kAllKernels, .name = "Kernel time"});
    const size_t copies = tally_for({.subject = Subject::kAllCopies, .name = "Copy time"});
    for (const OpId id : ops_by_start(trace_)) {
      const GpuOp& op = trace_.ops[id];
      TallyBuilder::Event event{.duration = op.time.duration(),
                                .step = steady_step_at(op.time.start)};
      if (const Amount& like = sums[tallies[id]]; like.count > 1)
        event.excess = static_cast<double>(event.duration.count()) - like.time / like.count;
      if (op.kind == OpKind::kKernel) {
        const Kernel kernel = trace_.kernels[op.row];
        event.threads = 1;
        for (size_t i = 0; i < kernel.grid.size(); ++i)
          event.threads *= static_cast<double>(kernel.grid.at(i)) * kernel.block.at(i);
        builders_[kernels].add(event);
      }
      if (op.kind == OpKind::kCopy) {
        event.bytes = trace_.transfer(op).bytes;
        builders_[copies].add(event);
        if (trace_.transfer(op).kind == CopyKind::kPeerToPeer) ++digest.peer_copies;
      }
      builders_[tallies[id]].add(event);
      for (RegionId at = tree_.op_regions[id]; at != kRootRegion; at = tree_.regions[at].parent)
        builders_[regions_[at].gpu].add(event);
    }
  }

  void add_queue_work(std::span<const QueueStretch> on_queues) {
    for (const QueueStretch& stretch : on_queues) {
      const TallyBuilder::Event event{.duration = stretch.time.duration(),
                                      .step = steady_step_at(stretch.time.start)};
      for (RegionId at = stretch.region; at != kRootRegion; at = tree_.regions[at].parent)
        builders_[regions_[at].gpu].add(event);
    }
  }

  void measure_ranges(const std::vector<Interval>& ranges, Tally& wall) const {
    const bool repeats = steps_ != nullptr && ranges.size() * 2 > steps_->times.size();
    wall.warm_up = repeats ? ranges.size() * steps_->warm_up / steps_->times.size() : 0;
    Variance spread;
    for (size_t i = 0; i < ranges.size(); ++i) {
      const auto time = static_cast<double>(ranges[i].duration().count());
      wall.durations.push_back(ranges[i].duration().count());
      wall.whole.add({1, time});
      if (i >= wall.warm_up) spread.add(time);
    }
    wall.whole.error = spread.error_of_sum();
    if (steps_ == nullptr || ranges.empty()) return;

    // The host runs ahead of the steps that the GPU saw, so its ranges are placed by their order.
    // But those that outlast the steps on both sides belong to more of them than were counted.
    const Interval steady = steady_time();
    const bool is_by_order =
        repeats && !(steps_->region.empty() && ranges.front().start < steady.start &&
                     ranges.back().start > steady.end);
    const auto steps =
        static_cast<double>(is_by_order ? steps_->times.size() - steps_->warm_up : steady_steps_);
    for (size_t i = is_by_order ? wall.warm_up : 0; i < ranges.size(); ++i) {
      const Interval part = is_by_order ? ranges[i] : ranges[i].clipped_to(steady);
      if (part.is_nothing()) continue;
      wall.per_step.add({repeats && part.start == ranges[i].start ? 1.0 : 0.0,
                         static_cast<double>(part.duration().count())});
    }
    wall.per_step.count /= steps;
    wall.per_step.time /= steps;
    if (wall.whole.error) wall.per_step.error = *wall.whole.error / steps;
  }

  void add_ranges(std::vector<Tally>& tallies) const {
    std::vector<std::vector<Interval>> ranges(tallies.size());
    for (const RangeId id : trace_.ranges.ids())
      ranges[regions_[tree_.range_regions[id]].wall].push_back(trace_.ranges[id].time);
    for (const RegionId id : tree_.regions.ids()) {
      if (id == kRootRegion) continue;
      const auto [gpu, wall] = regions_[id];
      // Regions that differ only in their domains share a tally.
      if (tallies[wall].durations.empty()) {
        sort_with(ranges[wall], outer_first);
        measure_ranges(ranges[wall], tallies[wall]);
      }
      tallies[gpu].whole.count = tallies[wall].whole.count;
      tallies[gpu].per_step.count = tallies[wall].per_step.count;
      const Region& region = tree_.regions[id];
      if (const auto replays = static_cast<double>(std::max(region.replays, region.runs));
          replays > 0) {
        tallies[gpu].whole.count = replays;
        if (steps_ != nullptr)
          tallies[gpu].per_step.count = replays / static_cast<double>(steps_->times.size());
      }
    }
  }

  void add_findings(std::vector<Tally>& tallies) const {
    std::map<std::string, Amount> by_id;
    for (const Finding& finding : diagnosis_.findings)
      by_id[std::string(finding.id)].add({1, static_cast<double>(finding.cost.count())});
    for (const auto& [id, amount] : by_id) {
      Tally tally{.subject = Subject::kFinding, .key = id, .name = id, .whole = amount};
      if (steps_ != nullptr)
        tally.per_step = {amount.count, amount.time / static_cast<double>(steps_->times.size())};
      tallies.push_back(std::move(tally));
    }
  }

  /// `intervals_of(gpu)` gives the times that count.
  Tally tally_gpus(const std::vector<const Utilization*>& uses, Subject subject, const char* name,
                   IntervalSet (*intervals_of)(const Utilization&)) const {
    Nanos outside_steps{};
    std::vector<Nanos> by_step(steady_steps_);
    for (const Utilization* use : uses) {
      const IntervalSet intervals = intervals_of(*use);
      add_to(outside_steps, total_length(intervals));
      if (steps_ == nullptr) continue;
      // Each of many GPUs may work in only a few steps.
      const auto& times = steps_->times;
      const IntervalSet steps(std::ranges::lower_bound(times, use->span.start, {}, &Interval::end),
                              std::ranges::upper_bound(times, use->span.end, {}, &Interval::start));
      for (const Interval piece : intersection_of(intervals, steps)) {
        const std::optional<size_t> step = steady_step_at(piece.start);
        if (!step) continue;
        add_to(by_step[*step], piece.duration());
        outside_steps -= piece.duration();
      }
    }
    TallyBuilder builder({.subject = subject, .key = name, .name = name});
    builder.add({.duration = outside_steps});
    for (size_t step = 0; step < by_step.size(); ++step)
      builder.add({.duration = by_step[step], .step = step});
    Tally tally = std::move(builder).finish(steady_steps_);
    tally.whole.count = tally.per_step.count = 0;
    return tally;
  }

  void add_gpu_time(std::span<const QueueStretch> on_queues, std::vector<Tally>& tallies) const {
    auto uses = mapped(diagnosis_.gpus, [](const GpuAccount& gpu) { return &gpu.use; });
    Utilization queues;
    if (uses.empty()) {
      queues.busy = union_of(mapped(on_queues, [](auto& stretch) { return stretch.time; }));
      if (queues.busy.empty()) return;
      queues.span = {queues.busy.front().start, queues.busy.back().end};
      uses = {&queues};
    }
    using Use = const Utilization&;
    append(tallies, {tally_gpus(uses, Subject::kBusy, "GPU busy", [](Use use) { return use.busy; }),
                     tally_gpus(uses, Subject::kIdle, "GPU idle",
                                [](Use use) { return difference_of({use.span}, use.busy); }),
                     tally_gpus(uses, Subject::kSpan, "GPU span",
                                [](Use use) { return IntervalSet{use.span}; })});
  }

  const Trace& trace_;
  const Analysis analysis_;
  const RegionTree& tree_;
  const Diagnosis diagnosis_;
  /// Only without GPU work, when they are the steps of the tallies too.
  const std::optional<HostSteps> host_steps_;
  const Steps* steps_;
  size_t steady_steps_;
  std::vector<TallyBuilder> builders_;
  std::map<std::pair<Subject, std::string>, size_t> by_key_;
  IdVector<RegionId, RegionTallies> regions_;
};

}  // namespace

std::string_view subject_key(Subject subject) {
  switch (subject) {
    case Subject::kKernel: return "kernel";
    case Subject::kGraph: return "graph";
    case Subject::kCopy: return "copy";
    case Subject::kMemset: return "memset";
    case Subject::kRegion: return "region";
    case Subject::kRegionWall: return "region_wall";
    case Subject::kFinding: return "finding";
    default: return "total";
  }
}

double Digest::gpu_time() const {
  double time = 0;
  for (const Tally& tally : tallies) time += is_gpu_op(tally.subject) ? tally.whole.time : 0;
  return time;
}

void Digest::forget_op_durations() {
  for (Tally& tally : tallies) {
    if (tally.subject != Subject::kRegionWall) tally.durations = std::vector<int64_t>();
  }
}

std::string name_runs(const Runs& runs) {
  if (runs.size() == 1) return runs.front().path;
  return fmt::format("{} and {}", runs.front().path, counted(runs.size() - 1, "more run"));
}

Digest make_digest(const Trace& trace, const RegionOptions& options) {
  Digest digest;
  digest.setup = describe_setup(trace);
  digest.is_selection = trace.is_selection();
  digest.rank = only_rank(trace);
  digest.likely_repeats = find_likely_repeats(trace);
  constexpr size_t kMostNamed = 8;
  const auto& paths = digest.files =
      mapped(trace.recordings, [](const Recording& one) { return one.path; });
  digest.path = paths.size() <= kMostNamed
                    ? join(paths, ", ")
                    : fmt::format("{} and {}", paths[0], counted(paths.size() - 1, "more rank"));
  for (const StagedCopy& copy : find_staged_copies(trace)) {
    ++digest.staged_copies;
    add_to(digest.staged_bytes, copy.bytes);
  }
  DigestBuilder(trace, options.folded()).fill(digest);
  return digest;
}

}  // namespace gpuprof::analysis
