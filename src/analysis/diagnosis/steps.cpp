#include "analysis/diagnosis/steps.h"

#include "analysis/core/analysis.h"
#include "base/text/text.h"

namespace gpuprof::analysis {
namespace {

constexpr size_t kFewestSteps = 3;
constexpr size_t kMostTried = 16;

class StepFinder {
 public:
  explicit StepFinder(const Analysis& analysis) : analysis_(analysis), trace_(analysis.trace()) {
    IdVector<ProcessId, Nanos> times(trace_.processes.size());
    for (const GpuOp& op : trace_.ops)
      add_to(times[trace_.process_id(op)], op.time.duration() + Nanos(1));
    process_ = id_at<ProcessId>(std::ranges::max_element(times) - times.begin());

    const Launches& launches = analysis.launches();
    work_.reserve(trace_.ops.size());
    for (const OpId id : trace_.ops.ids()) {
      const GpuOp& op = trace_.ops[id];
      if (trace_.process_id(op) != process_ || is_migration(trace_, op)) continue;
      work_.push_back(
          {launches[id] == kNone<CallId> ? op.time.start : trace_.calls[launches[id]].time.start,
           id});
    }
    sort_by(work_, [](const Work& work) { return work.launched; });
    time_before_.reserve(work_.size() + 1);
    time_before_.emplace_back();
    for (const Work& work : work_)
      time_before_.push_back(saturating_sum(time_before_.back(), weight(trace_.ops[work.op])));
  }

  std::optional<Steps> find() const {
    bool has_few_named_steps = false;
    for (const Candidate& candidate : rank_candidates()) {
      // What repeats within one or two steps is their layers.
      if (has_few_named_steps && !candidate.is_named_step) break;
      if (candidate.instances < static_cast<int64_t>(kFewestSteps)) {
        has_few_named_steps |= candidate.is_named_step;
      } else if (std::optional<Steps> steps = by_region(candidate)) {
        return steps;
      }
    }
    return has_few_named_steps ? std::nullopt : by_marker();
  }

 private:
  struct Work {
    Nanos launched;
    OpId op;
  };
  struct Candidate {
    StringId name{};
    int64_t instances = 0;
    int depth = INT32_MAX;
    Nanos gpu_time{};
    bool is_named_step = false;
  };
  /// The positions in work_ at which steps begin, and that at which the last one ends.
  using Edges = std::vector<size_t>;

  std::optional<Steps> by_region(const Candidate& candidate) const {
    const RegionTree& tree = analysis_.regions();
    std::vector<Interval> instances;
    for (const RangeId id : trace_.ranges.ids()) {
      const Range& range = trace_.ranges[id];
      if (tree.regions[tree.range_regions[id]].name == candidate.name &&
          trace_.process_id(range.thread) == process_)
        instances.push_back(range.time);
    }
    sort_with(instances, outer_first);
    Edges edges;
    Nanos last_end = Nanos::min();
    for (const Interval instance : instances) {
      if (instance.end <= last_end) continue;
      last_end = instance.end;
      edges.push_back(launched_before(instance.start));
    }
    edges.push_back(launched_before(last_end));
    edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
    if (!holds_most_work(edges) || !(candidate.is_named_step || is_regular(edges)))
      return std::nullopt;
    Steps steps = measure(edges, {.region = std::string(tree.names[candidate.name])});
    if (!candidate.is_named_step && !has_even_period(steps)) return std::nullopt;
    return steps;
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
      edges.push_back(std::min(2 * edges.back() - edges[edges.size() - 2], work_.size()));
      if (!holds_most_work(edges) || !is_regular(edges)) continue;
      Steps steps = measure(edges, {.marker = id_at<StringId>(positions.key(key)[0])});
      if (has_even_period(steps)) return steps;
      if (++tried == kMostTried) break;
    }
    return std::nullopt;
  }

  /// Copies count for little, since loading a model can take longer than the loop that uses it.
  static Nanos weight(const GpuOp& op) { return op.is_transfer() ? Nanos(1) : op.time.duration(); }

  /// True if a range is named as steps are, and holds most of the work.
  bool is_named_like_step(StringId name, Nanos gpu_time) const {
    const std::string text = to_lower(analysis_.regions().names[name]);
    return gpu_time >= time_before_.back() / 2 && contains_any(text, {"step", "iter", "batch"}) &&
           !contains(text, "::");
  }

  size_t launched_before(Nanos time) const {
    return std::ranges::lower_bound(work_, time, {}, &Work::launched) - work_.begin();
  }

  /// Ranges that hold a fair part of the work: those called a step first, and then the outermost.
  std::vector<Candidate> rank_candidates() const {
    const RegionTree& tree = analysis_.regions();
    std::vector<Candidate> candidates(tree.names.size());
    for (const Region& region : tree.regions) {
      if (region.depth < 0) continue;
      Candidate& candidate = candidates[index_of(region.name)];
      candidate = {region.name, candidate.instances + region.instances,
                   std::min(candidate.depth, region.depth),
                   saturating_sum(candidate.gpu_time, region.total.time)};
    }
    std::erase_if(candidates, [this](const Candidate& candidate) {
      return candidate.gpu_time <= time_before_.back() / 5;
    });
    for (Candidate& candidate : candidates)
      candidate.is_named_step = is_named_like_step(candidate.name, candidate.gpu_time);
    sort_by(candidates, [](const Candidate& one) {
      return std::tuple(!one.is_named_step, one.depth, -one.gpu_time);
    });
    candidates.resize(std::min(candidates.size(), kMostTried));
    return candidates;
  }

  bool holds_most_work(const Edges& edges) const {
    return edges.size() > kFewestSteps &&
           time_before_[edges.back()] - time_before_[edges.front()] >= time_before_.back() / 2;
  }

  /// False for what comes in bursts, with the real steps between them.
  static bool has_even_period(const Steps& steps) {
    return steps.period.median >= steps.period.mean / 3;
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
    std::vector<int64_t> periods;
    for (size_t i = 0; i + 1 < steps.times.size(); ++i)
      periods.push_back(steps.times[i].duration().count());
    steps.warm_up = count_warm_up(periods);
    const std::span steady = std::span(periods).subspan(steps.warm_up);
    steps.period = summarize(steady);
    steps.period_p90 = quantile(steady, 0.9);
    return steps;
  }

  static size_t count_warm_up(const std::vector<int64_t>& periods) {
    const size_t half = periods.size() / 2;
    std::vector<int64_t> later(periods.begin() + static_cast<ptrdiff_t>(half), periods.end());
    const double slow = std::max(1.5 * quantile(later, 0.5), 1.25 * quantile(later, 0.9));
    size_t count = 0;
    // A quick step may come between, as when the second is the one that compiles.
    for (size_t i = 0; i < half && i <= count + 1; ++i) {
      if (static_cast<double>(periods[i]) > slow) count = i + 1;
    }
    return count;
  }

  const Analysis& analysis_;
  const Trace& trace_;
  /// The one with the most GPU time.
  ProcessId process_{};
  /// In the order of launch.
  std::vector<Work> work_;
  std::vector<Nanos> time_before_;
};

}  // namespace

std::optional<size_t> Steps::step_at(Nanos time) const {
  if (time < times.front().start || time > times.back().end) return std::nullopt;
  return std::ranges::upper_bound(times, time, {}, &Interval::start) - times.begin() - 1;
}

std::optional<Steps> find_steps(const Analysis& analysis) {
  if (analysis.trace().ops.empty()) return std::nullopt;
  return StepFinder(analysis).find();
}

}  // namespace gpuprof::analysis
