#include "analysis/core/analysis.h"
#include "analysis/ncu/ncu_command.h"
#include "analysis/steps/step_names.h"
#include "analysis/steps/steps.h"
#include "base/text/text.h"
#include "events/cuda_calls.h"
#include "model/names/names.h"

namespace gpuprof::analysis {
namespace {

constexpr size_t kMostTried = 16;

/// Some of a trace's events, or all of them without the cost of a list.
template <class Id>
struct EventSubset {
  std::optional<std::vector<Id>> listed;

  void for_each(IdRange<Id> all, auto visit) const {
    if (listed) {
      for (const Id id : *listed) visit(id);
    } else {
      for (const Id id : all) visit(id);
    }
  }
};

/// A process, and where to look for its events.
struct ProcessEvents {
  ProcessId process{};
  EventSubset<OpId> ops = {};
  EventSubset<RangeId> ranges = {};
  EventSubset<CallId> calls = {};
};

/// With --step, among those that have its ranges.
ProcessId busiest_process(const Analysis& analysis, const IdVector<RangeId, char>& told) {
  const Trace& trace = analysis.trace();
  IdVector<ProcessId, char> is_eligible(trace.processes.size(),
                                        analysis.options().step.empty() ? 1 : 0);
  for (const RangeId id : told.ids()) {
    if (told[id] != 0) is_eligible[trace.process_id(trace.ranges[id].thread)] = 1;
  }
  IdVector<ProcessId, Nanos> times(trace.processes.size());
  for (const GpuOp& op : trace.ops) {
    const ProcessId process = trace.process_id(op);
    if (is_eligible[process] != 0) add_to(times[process], op.time.duration() + Nanos(1));
  }
  return id_at<ProcessId>(std::ranges::max_element(times) - times.begin());
}

class StepFinder {
 public:
  StepFinder(const Analysis& analysis, const IdVector<RangeId, char>& told,
             const ProcessEvents& events)
      : analysis_(analysis), trace_(analysis.trace()), told_(told), events_(events) {
    list_work();
    time_before_.reserve(work_.size() + 1);
    time_before_.emplace_back();
    for (const Work& work : work_)
      time_before_.push_back(saturating_sum(time_before_.back(), weight(trace_.ops[work.op])));
    total_regions();
  }

  std::optional<Steps> find() const {
    if (!analysis_.options().step.empty()) return as_told();
    const std::vector<Candidate> candidates = rank_candidates();
    bool has_one_step = false;
    for (const Candidate& candidate : candidates) {
      // What repeats within one step is its layers.
      if (has_one_step && !candidate.is_named_step()) return std::nullopt;
      if (std::optional<Steps> steps = by_region(candidate)) return steps;
      has_one_step |= candidate.role == RangeRole::kStep && candidate.instances == 1 &&
                      candidate.time >= all_time() / 2;
    }
    return has_one_step ? std::nullopt : by_marker();
  }

 private:
  struct Work {
    Nanos launched;
    OpId op;
  };
  /// Of the process in hand. The time includes that of the regions within.
  struct Total {
    int64_t instances = 0;
    Nanos time{};
  };
  /// All regions of one name.
  struct Candidate : Total {
    RegionId heaviest = kNone<RegionId>;
    RangeRole role = RangeRole::kUnknown;

    bool is_named_step() const { return role < RangeRole::kUnknown; }
  };
  /// The positions in work_ at which steps begin, and that at which the last one ends.
  using Edges = std::vector<size_t>;

  /// Copies count for little, since loading a model can take longer than the loop that uses it.
  static Nanos weight(const GpuOp& op) { return op.is_transfer() ? Nanos(1) : op.time.duration(); }

  void list_work() {
    const Launches& launches = analysis_.launches();
    work_.reserve(events_.ops.listed ? events_.ops.listed->size() : trace_.ops.size());
    bool lacks_launches = false;
    events_.ops.for_each(trace_.ops.ids(), [&](OpId id) {
      const GpuOp& op = trace_.ops[id];
      if (trace_.process_id(op) != events_.process || is_migration(trace_, op)) return;
      const bool has_launch = launches[id] != kNone<CallId>;
      lacks_launches |= !has_launch;
      work_.push_back({has_launch ? trace_.calls[launches[id]].time.start : op.time.start, id});
    });
    if (lacks_launches) backdate_queued_work();
    sort_by(work_, [](const Work& work) { return work.launched; });
  }

  /// Work that was queued before recording began comes before its stream's first known launch.
  void backdate_queued_work() {
    sort_by(work_, [this](const Work& work) { return trace_.ops[work.op].time.start; });
    DenseMap<StreamId, Nanos> next_launch;
    for (size_t i = work_.size(); i-- > 0;) {
      Work& work = work_[i];
      Nanos& next = next_launch.get(trace_.ops[work.op].stream, [] { return Nanos::max(); });
      if (analysis_.launches()[work.op] != kNone<CallId>) next = work.launched;
      work.launched = std::min(work.launched, next);
    }
  }

  void for_each_range(auto visit) const {
    events_.ranges.for_each(trace_.ranges.ids(), [&](RangeId id) {
      if (trace_.process_id(trace_.ranges[id].thread) == events_.process) visit(id);
    });
  }

  Nanos all_time() const { return time_before_.back(); }
  Nanos time_in(const Edges& edges) const {
    return time_before_[edges.back()] - time_before_[edges.front()];
  }

  size_t launched_before(Nanos time) const {
    return std::ranges::lower_bound(work_, time, {}, &Work::launched) - work_.begin();
  }

  void total_regions() {
    for (const Work& work : work_)
      add_to(totals_[tree_.op_regions[work.op]].time, weight(trace_.ops[work.op]));
    for (size_t i = totals_.size(); i-- > 1;)
      add_to(totals_[tree_.regions[id_at<RegionId>(i)].parent].time,
             totals_[id_at<RegionId>(i)].time);
    for_each_range([this](RangeId id) { ++totals_[tree_.range_regions[id]].instances; });
  }

  bool lies_in_namesake(RegionId id) const {
    RegionId outer = tree_.regions[id].parent;
    while (outer != kRootRegion && tree_.regions[outer].name != tree_.regions[id].name)
      outer = tree_.regions[outer].parent;
    return outer != kRootRegion;
  }

  /// Ranges that hold a fair part of the work: those called a step first, and then the outermost.
  std::vector<Candidate> rank_candidates() const {
    IdVector<StringId, Candidate> by_name(tree_.names.size());
    for (const RegionId id : tree_.regions.ids()) {
      if (id == kRootRegion || totals_[id].instances == 0 || lies_in_namesake(id)) continue;
      Candidate& candidate = by_name[tree_.regions[id].name];
      candidate.instances += totals_[id].instances;
      add_to(candidate.time, totals_[id].time);
      if (candidate.heaviest == kNone<RegionId> ||
          totals_[id].time > totals_[candidate.heaviest].time)
        candidate.heaviest = id;
    }
    auto candidates = filtered(by_name, [this](auto& one) { return one.time > all_time() / 5; });
    for (Candidate& candidate : candidates) {
      candidate.role = role_by_name(tree_.name(candidate.heaviest));
      if (is_frame_region(trace_, tree_, candidate.heaviest)) candidate.role = RangeRole::kStep;
      if (candidate.role == RangeRole::kBatch && candidate.time < all_time() / 2)
        candidate.role = RangeRole::kUnknown;
    }
    // An epoch is a step only if no range within it is, PyTorch's operators aside.
    sort_by(candidates, [this](const Candidate& one) {
      return std::tuple(std::min(one.role, RangeRole::kUnknown),
                        tree_.name(one.heaviest).starts_with("aten::"),
                        one.role == RangeRole::kLoop, tree_.regions[one.heaviest].depth, -one.time);
    });
    candidates.resize(std::min(candidates.size(), kMostTried));
    return candidates;
  }

  /// Those of the process that pass `test`, in order, without any that lies in an earlier one.
  std::vector<Interval> instances_where(auto test) const {
    std::vector<RangeId> ranges;
    for_each_range([&](RangeId id) {
      if (test(id)) ranges.push_back(id);
    });
    sort_with(ranges, [this](RangeId a, RangeId b) { return is_outer(trace_, a, b); });
    std::vector<Interval> times;
    for (const RangeId id : ranges) {
      const Range& range = trace_.ranges[id];
      if (times.empty() || range.time.end > times.back().end ||
          analysis_.range_index().is_crowded(range.thread))
        times.push_back(range.time);
    }
    return times;
  }

  std::vector<Interval> instances_like(RegionId region) const {
    return instances_where([&, name = tree_.regions[region].name](RangeId id) {
      return tree_.regions[tree_.range_regions[id]].name == name;
    });
  }

  Edges edges_of(const std::vector<Interval>& instances, Nanos end) const {
    Edges edges = mapped(instances, [this](Interval time) { return launched_before(time.start); });
    edges.push_back(std::max(edges.back(), launched_before(end)));
    edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
    return edges;
  }

  /// Makes the last step as long as the one before, where nothing marks its end.
  void guess_last_edge(Edges& edges) const {
    edges.push_back(std::min(2 * edges.back() - edges[edges.size() - 2], work_.size()));
  }

  std::optional<Steps> as_told() const {
    RegionId region = kRootRegion;
    const std::vector<Interval> instances = instances_where([&](RangeId id) {
      if (told_[id] != 0 && region == kRootRegion) region = tree_.range_regions[id];
      return told_[id] != 0;
    });
    Edges edges = instances.empty() ? Edges() : edges_of(instances, instances.back().end);
    if (edges.size() < 2) return std::nullopt;
    Steps steps{.region = std::string(tree_.name(region)), .is_named = true};
    if (is_phase(edges, instances, 10) && instances_like(region) == instances)
      edges = whole_steps(region, edges, steps);
    return measure(edges, steps);
  }

  std::optional<Steps> by_region(const Candidate& candidate) const {
    const size_t fewest = candidate.is_named_step() ? 2 : kFewestSteps;
    if (candidate.instances < static_cast<int64_t>(fewest)) return std::nullopt;
    const RegionId region = candidate.heaviest;
    const std::vector<Interval> instances = instances_like(region);
    Edges edges = edges_of(instances, instances.back().end);
    if (edges.size() <= fewest) return std::nullopt;
    Steps steps{.region = std::string(tree_.name(region)), .is_named = candidate.is_named_step()};
    if (is_phase(edges, instances, candidate.is_named_step() ? 2 : 10))
      edges = whole_steps(region, edges, steps);
    if (candidate.is_named_step()) return measure(edges, steps);
    if (!holds_most_work(edges) || !is_regular(edges) || candidate.role == RangeRole::kLayer ||
        may_be_layers(tree_.regions[region].parent, edges) ||
        (contains(steps.region, "#") && is_one_layer(edges)))
      return std::nullopt;
    steps = measure(edges, steps);
    return steps.has_even_period() ? std::optional(steps) : std::nullopt;
  }

  /// True if over one part in `parts` of the work is launched between the instances.
  bool is_phase(const Edges& edges, const std::vector<Interval>& instances, int parts) const {
    Nanos between{};
    for (size_t i = 1; i < instances.size(); ++i) {
      if (instances[i - 1].end < instances[i].start)
        between +=
            time_in({launched_before(instances[i - 1].end), launched_before(instances[i].start)});
    }
    return edges.size() > 2 && between > time_in(edges) / parts;
  }

  /// A step runs from the first of the sibling ranges that come as often, to the last.
  Edges whole_steps(RegionId phase, Edges edges, Steps& steps) const {
    std::vector<RegionId> siblings =
        filtered(tree_.regions[tree_.regions[phase].parent].children, [&](RegionId id) {
          return id != phase && totals_[id].instances == totals_[phase].instances &&
                 totals_[id].time > Nanos(0);
        });
    siblings.resize(std::min(siblings.size(), kMostTried));
    siblings.push_back(phase);
    auto phases =
        mapped(siblings, [this](RegionId id) { return std::pair(instances_like(id), id); });
    std::erase_if(phases, [](const auto& one) { return one.first.empty(); });
    sort_by(phases, [](const auto& one) { return one.first.front().start; });
    // Not those of another loop, before or after.
    const std::vector<Interval> own = instances_like(phase);
    std::erase_if(phases, [&](const auto& one) {
      const size_t last = own.size() - 1;
      return one.first.size() != own.size() || one.first[0].start > own[1].start ||
             one.first[last].start < own[last - 1].start;
    });
    steps.phases =
        mapped(phases, [this](auto& one) { return std::string(tree_.name(one.second)); });
    if (phases.size() > 1) return edges_of(phases.front().first, phases.back().first.back().end);
    edges.pop_back();
    guess_last_edge(edges);
    return edges;
  }

  /// The rarest operation that comes at regular distances marks the outermost loop.
  std::optional<Steps> by_marker() const {
    DenseMap<std::array<uint32_t, 3>, Edges> positions;
    for (size_t i = 0; i < work_.size(); ++i) {
      const GpuOp& op = trace_.ops[work_[i].op];
      positions[{index_of(op.name), index_of(trace_.gpu_of(op)),
                 op.kind == OpKind::kGraph ? trace_.graphs[op.row].graph : 0}]
          .push_back(i);
    }
    const auto count_of = [&](uint32_t key) { return positions.value(key).size(); };
    size_t tried = 0;
    for (const uint32_t key : ids_by(positions.size(), count_of)) {
      Edges& edges = positions.value(key);
      if (edges.size() < kFewestSteps) continue;
      const RegionId region = tree_.op_regions[work_[edges[edges.size() / 2]].op];
      guess_last_edge(edges);
      if (!holds_most_work(edges) || !is_regular(edges)) continue;
      Steps steps = measure(edges, {.marker = id_at<StringId>(positions.key(key)[0])});
      // Whatever comes more often lies within the same layers.
      if (steps.has_even_period())
        return may_be_layers(region, edges) || is_one_layer(edges) ? std::nullopt
                                                                   : std::optional(steps);
      if (++tried == kMostTried) break;
    }
    return std::nullopt;
  }

  /// Within one range, a loop's iterations and a model's layers look alike. It takes the range's
  /// name, or a wait for each result, to tell.
  bool may_be_layers(RegionId region, const Edges& edges) const {
    while (region != kRootRegion &&
           (totals_[region].instances == 0 || 2 * totals_[region].instances >= std::ssize(edges)))
      region = tree_.regions[region].parent;
    if (region == kRootRegion) return false;
    const RangeRole role = role_by_name(tree_.name(region));
    if (role == RangeRole::kUnknown || role == RangeRole::kBatch) return !waits_for_results(edges);
    return role != RangeRole::kLoop && role != RangeRole::kRun;
  }

  /// True if the host synchronises, or copies something back, in most periods.
  bool waits_for_results(const Edges& edges) const {
    std::vector<bool> waits(edges.size() + 1);
    const auto note = [&](size_t position) {
      waits[std::ranges::lower_bound(edges, position) - edges.begin()] = true;
    };
    DenseMap<StringId, CallPurpose> purposes;
    events_.calls.for_each(trace_.calls.ids(), [&](CallId id) {
      const Call& call = trace_.calls[id];
      const auto classify = [&] { return classify_cuda_call(trace_.strings[call.name]).purpose; };
      if (purposes.get(call.name, classify) == CallPurpose::kSync &&
          trace_.process_id(call.thread) == events_.process)
        note(launched_before(call.time.start));
    });
    for (size_t i = 0; i < work_.size(); ++i) {
      const GpuOp& op = trace_.ops[work_[i].op];
      if (op.kind == OpKind::kCopy && trace_.transfer(op).kind == CopyKind::kDeviceToHost)
        note(i + 1);
    }
    return 3 * std::count(waits.begin() + 1, waits.end() - 1, true) >= 2 * (std::ssize(edges) - 1);
  }

  /// True if the host does not wait for each period, and one in the middle has a single numbered
  /// layer, matrix products and a single attention, or a few convolutions and their normalisation.
  bool is_one_layer(const Edges& edges) const {
    const size_t middle = edges.size() / 2 - 1;
    DenseMap<StringId, int64_t> counts;
    bool has_layer = false;
    bool has_numbered_layer = false;
    for (size_t i = edges[middle]; i < edges[middle + 1]; ++i) {
      ++counts[trace_.ops[work_[i].op].name];
      const RegionId region = tree_.op_regions[work_[i].op];
      if (region == kRootRegion || totals_[region].instances >= std::ssize(edges) ||
          role_by_name(tree_.name(region)) != RangeRole::kLayer)
        continue;
      has_layer = true;
      has_numbered_layer |= contains(tree_.name(region), "#");
    }
    std::map<std::string_view, int64_t> kinds;
    for (size_t i = 0; i < counts.size(); ++i) {
      int64_t& most = kinds[infer_kernel_traits(trace_.strings[counts.key(i)]).kind.value_or("")];
      most = std::max(most, counts.value(i));
    }
    if (kinds["optimizer"] > 0 || kinds["attention"] > 1 || kinds["convolution"] > 3) return false;
    const bool is_transformer = (has_layer || kinds["attention"] > 0) && kinds["gemm"] > 0;
    const bool is_convolutional =
        kinds["convolution"] > 0 && kinds["normalization"] > 0 && kinds["gemm"] == 0;
    return (has_numbered_layer || is_transformer || is_convolutional) && !waits_for_results(edges);
  }

  bool holds_most_work(const Edges& edges) const {
    return edges.size() > kFewestSteps && time_in(edges) >= all_time() / 2;
  }

  /// True if most steps do about as many things.
  static bool is_regular(const Edges& edges) {
    std::vector<int64_t> sizes;
    for (size_t i = 1; i < edges.size(); ++i)
      sizes.push_back(static_cast<int64_t>(edges[i] - edges[i - 1]));
    const double usual = quantile(sizes, 0.5);
    const auto is_usual = [usual](int64_t size) {
      return std::abs(static_cast<double>(size) - usual) <= 0.1 * usual;
    };
    return 3 * std::ranges::count_if(sizes, is_usual) >= 2 * std::ssize(sizes);
  }

  Steps measure(const Edges& edges, Steps steps) const {
    for (size_t step = 0; step + 1 < edges.size(); ++step) {
      Interval time = Interval::nothing();
      for (size_t i = edges[step]; i < edges[step + 1]; ++i)
        time.include(trace_.ops[work_[i].op].time);
      if (step > 0) {
        // Steps on different streams can overtake each other.
        time.start = steps.times.back().end = std::max(time.start, steps.times.back().start);
        time.end = std::max(time.start, time.end);
      }
      steps.times.push_back(time);
    }
    steps.summarize_periods();
    return steps;
  }

  const Analysis& analysis_;
  const Trace& trace_;
  const IdVector<RangeId, char>& told_;
  const ProcessEvents& events_;
  const RegionTree& tree_ = analysis_.folded_regions();
  IdVector<RegionId, Total> totals_ = IdVector<RegionId, Total>(tree_.regions.size());
  /// In the order of launch.
  std::vector<Work> work_;
  std::vector<Nanos> time_before_;
};

}  // namespace

std::optional<Steps> find_steps(const Analysis& analysis) {
  if (analysis.trace().ops.empty()) return std::nullopt;
  const IdVector<RangeId, char> told = mark_told_steps(analysis);
  std::optional<Steps> steps = StepFinder(analysis, told, {busiest_process(analysis, told)}).find();
  if (!steps && !analysis.options().step.empty())
    fail("--step '{}' names ranges during which no GPU work was launched; name others",
         analysis.options().step);
  return steps;
}

std::vector<std::optional<Steps>> find_steps_of(const Analysis& analysis,
                                                const std::vector<ProcessId>& processes) {
  const Trace& trace = analysis.trace();
  IdVector<ProcessId, ProcessEvents> events;
  for (const ProcessId id : trace.processes.ids())
    events.add({id, {std::vector<OpId>()}, {std::vector<RangeId>()}, {std::vector<CallId>()}});
  for (const OpId id : trace.ops.ids())
    events[trace.process_id(trace.ops[id])].ops.listed->push_back(id);
  for (const RangeId id : trace.ranges.ids())
    events[trace.process_id(trace.ranges[id].thread)].ranges.listed->push_back(id);
  for (const CallId id : trace.calls.ids())
    events[trace.process_id(trace.calls[id].thread)].calls.listed->push_back(id);

  const IdVector<RangeId, char> told = mark_told_steps(analysis);
  std::vector<std::optional<Steps>> steps(processes.size());
  parallel_for(steps.size(), [&](size_t i) {
    steps[i] = StepFinder(analysis, told, events[processes[i]]).find();
  });
  return steps;
}

}  // namespace gpuprof::analysis
