#include "analysis/diagnosis/host/tail_causes.h"

#include "analysis/core/statistics.h"
#include "analysis/replay/forecast.h"
#include "base/text/text.h"
#include "model/names/names.h"

namespace gpuprof::analysis {
namespace {

/// Something that time can go to. A Python function also has its file.
using Expense = std::tuple<TailCause::Kind, std::string_view, std::string_view>;

struct Spent {
  double time = 0;
  /// Of a Python function or a range.
  size_t depth = 0;
  std::map<FrameId, double> lines = {};
};
using Spending = std::map<Expense, Spent>;

/// Time that counts for an instance which holds the moment `at`.
struct Charge {
  Nanos at;
  Nanos time;
  Expense expense;
};

std::vector<Range> evenly_spaced(const std::vector<Range>& ranges, size_t most) {
  const size_t count = std::min(ranges.size(), most);
  return mapped(IdRange<uint32_t>(count),
                [&](uint32_t i) { return ranges[i * ranges.size() / count]; });
}

class TailExplainer {
 public:
  TailExplainer(const Analysis& analysis, const std::vector<Range>& slow,
                const std::vector<Range>& typical)
      : analysis_(analysis),
        slow_(evenly_spaced(slow, kMostSlow)),
        typical_(evenly_spaced(typical, kMostTypical)),
        unit_(fold_name(trace_.strings[slow.front().name])),
        all_slow_(slow.size()) {
    for (const std::vector<Range>* ranges : {&slow_, &typical_}) {
      for (const Range& range : *ranges) examined_[range.thread].push_back(range.time);
    }
    for (const Range& range : typical) in_typical_[range.thread].push_back(range.time);
    for (IntervalSet& times : examined_) times = union_of(std::move(times));
    for (IntervalSet& times : in_typical_) times = union_of(std::move(times));
    gather_charges();
  }

  std::vector<TailCause> explain(Nanos median) && {
    for (const Range& range : typical_) {
      for (const auto& [expense, spent] : spending_in(range, {range.time}))
        usual_[expense] += spent.time / static_cast<double>(typical_.size());
    }
    std::map<Expense, std::pair<std::vector<int64_t>, std::map<FrameId, double>>> explained;
    double whole = 0;
    for (const Range& range : slow_) {
      const double excess = replay::length_of(range.time.duration() - median);
      whole += excess;
      // What other instances do on its thread meanwhile is not its own work.
      const std::span others = others_during(range);
      Spending spending =
          spending_in(range, difference_of({range.time}, {others.begin(), others.end()}));
      spending[{TailCause::kSuspended, {}, {}}].time +=
          replay::length_of(overlap(in_typical_[range.thread], range.time));
      const auto* cause = cause_in(spending, excess);
      if (cause == nullptr) continue;
      auto& [excesses, lines] = explained[cause->first];
      excesses.push_back(std::llround(std::min(cause->second.time - usual_[cause->first], excess)));
      for (const auto& [line, time] : cause->second.lines) lines[line] += time;
    }
    std::vector<TailCause> causes;
    for (auto& [expense, found] : explained) {
      const Summary excess = summarize(found.first);
      TailCause cause = describe(expense, found.second);
      cause.count = (found.first.size() * all_slow_ + slow_.size() / 2) / slow_.size();
      cause.excess = replay::to_nanos(excess.median);
      cause.share = static_cast<double>(excess.total) / whole;
      if (cause.share >= 0.1) causes.push_back(std::move(cause));
    }
    sort_largest_first(causes, [](const TailCause& cause) { return cause.share; });
    causes.erase(causes.begin() + std::min<ptrdiff_t>(std::ssize(causes), 3), causes.end());
    return causes;
  }

 private:
  static constexpr size_t kMostSlow = 1000;
  static constexpr size_t kMostTypical = 200;

  std::span<const Interval> others_during(const Range& range) const {
    const IntervalSet& times = in_typical_[range.thread];
    return {std::ranges::upper_bound(times, range.time.start, {}, &Interval::end),
            std::ranges::lower_bound(times, range.time.end, {}, &Interval::start)};
  }

  void charge(ThreadId thread, Interval when, Nanos time, TailCause::Kind kind,
              StringId name = {}) {
    const Nanos middle = when.start + when.duration() / 2;
    if (meets(examined_[thread], {middle, middle}))
      charges_[thread].push_back({middle, time, {kind, trace_.strings[name], {}}});
  }

  void gather_charges() {
    const auto add = [this](const auto& event, TailCause::Kind kind, StringId name) {
      charge(event.thread, event.time, event.time.duration(), kind, name);
    };
    const StringId collection = trace_.strings.find(kGarbageCollection);
    const StringId gil_wait = trace_.strings.find(kWaitingForGil);
    for (const Range& range : trace_.ranges) {
      if (range.name == collection) add(range, TailCause::kCollection, {});
      if (range.name == gil_wait) add(range, TailCause::kGil, {});
    }
    for (const PythonSample& sample : trace_.python_samples) {
      if (sample.state == PythonState::kWaitingForGil && gil_wait == kNone<StringId>)
        add(sample, TailCause::kGil, {});
    }
    for (const ThreadSpan& span : trace_.thread_spans) {
      if (span.state == ThreadState::kPreempted) add(span, TailCause::kPreemption, {});
    }
    for (const Call& call : trace_.calls) add(call, TailCause::kCudaCall, call.name);
    for (const Call& call : trace_.os_calls) add(call, TailCause::kOsCall, call.name);
    for (const OpId id : trace_.ops.ids()) {
      if (analysis_.launches()[id] == kNone<CallId>) continue;
      const Call& launch = trace_.calls[analysis_.launches()[id]];
      charge(launch.thread, launch.time, trace_.ops[id].time.duration(), TailCause::kKernel,
             trace_.ops[id].name);
    }
    charge_cpu_samples();
    for (std::vector<Charge>& charges : charges_)
      sort_by(charges, [](const Charge& each) { return each.at; });
  }

  /// A sample stands for the usual time between two of a running thread.
  void charge_cpu_samples() {
    std::vector<CpuSample> samples = trace_.cpu_samples;
    sort_by(samples, [](const CpuSample& each) { return std::pair(each.thread, each.time.start); });
    std::vector<int64_t> gaps;
    for (size_t i = 1; i < samples.size(); ++i) {
      if (samples[i].thread == samples[i - 1].thread)
        gaps.push_back((samples[i].time.start - samples[i - 1].time.start).count());
    }
    const Nanos period = gaps.empty() ? Nanos(0) : replay::to_nanos(quantile(gaps, 0.25));
    for (const CpuSample& sample : samples) {
      if (sample.stack == kNone<StackId>) continue;
      const Frame& frame = trace_.stacks[trace_.stacks.innermost(sample.stack)];
      charge(sample.thread, sample.time, period, TailCause::kNativeFunction,
             (frame.flags & kUnresolved) != 0 ? frame.module : frame.function);
    }
  }

  Spending spending_in(const Range& range, const IntervalSet& times) {
    Spending spending;
    // What one thread does says little of a range that another ends.
    if (range.thread != range.end_thread) return spending;
    const std::vector<Charge>& charges = charges_[range.thread];
    for (const Interval time : times) {
      for (auto next = std::ranges::lower_bound(charges, time.start, {}, &Charge::at);
           next != charges.end() && next->at < time.end; ++next)
        spending[next->expense].time += replay::length_of(next->time);
      add_python(range.thread, time, spending);
      add_ranges(range.thread, time, spending);
    }
    return spending;
  }

  void add_python(ThreadId thread, Interval time, Spending& spending) const {
    const PythonStacks& python = analysis_.python();
    python.for_each_in(thread, time, [&](Interval part, PythonStacks::Activity activity) {
      const double length = replay::length_of(part.duration());
      // The interpreter stops a thread at whichever line it is on.
      if (activity.state == PythonState::kWaitingForGil) return;
      if (python.traits(activity.stack).awaits_clients) {
        spending[{TailCause::kSuspended, {}, {}}].time += length;
        return;
      }
      std::set<const Spent*> counted;
      for (StackId at = activity.stack; at != kNone<StackId>; at = python.stacks().caller(at)) {
        const PythonFrame frame = python.frame(python.stacks().innermost(at));
        Spent& spent = spending[{TailCause::kPython, frame.function, frame.file}];
        if (!counted.insert(&spent).second) continue;
        spent.time += length;
        spent.depth = std::max<size_t>(spent.depth, python.traits(at).depth);
        spent.lines[python.stacks().innermost(at)] += length;
      }
    });
  }

  void add_ranges(ThreadId thread, Interval time, Spending& spending) {
    const RegionTree& tree = analysis_.regions();
    std::map<RegionId, Nanos> own;
    for (Nanos at = time.start; at < time.end;) {
      const auto [region, until] = analysis_.region_at(thread, at);
      own[region] += std::min(until, time.end) - at;
      at = until;
    }
    for (const auto& [innermost, length] : own) {
      RegionId region = innermost;
      std::vector<StringId> path;
      for (; region != kRootRegion; region = tree.regions[region].parent) {
        const StringId name = names_.intern(fold_numbers(tree.name(region)));
        if (names_[name] == unit_) break;
        if (!holds(path, name)) path.push_back(name);
      }
      // Otherwise these lie around the instance, and not within it.
      if (region == kRootRegion) continue;
      for (size_t i = 0; i < path.size(); ++i) {
        Spent& spent = spending[{TailCause::kRange, names_[path[i]], {}}];
        spent.time += replay::length_of(length);
        spent.depth = path.size() - i;
      }
    }
  }

  /// Of what has half of the excess, the most telling kind; then the program's own, innermost
  /// first.
  const Spending::value_type* cause_in(const Spending& spending, double excess) const {
    const auto rank = [](const Spending::value_type& each) {
      const auto& [kind, name, file] = each.first;
      return std::tuple(-int{kind}, authorship_of(file), each.second.depth, each.second.time);
    };
    const Spending::value_type* best = nullptr;
    for (const auto& each : spending) {
      if (each.second.time - value_or(usual_, each.first) >= excess / 2 &&
          (best == nullptr || rank(each) > rank(*best)))
        best = &each;
    }
    return best;
  }

  TailCause describe(const Expense& expense, const std::map<FrameId, double>& lines) const {
    constexpr size_t kNameWidth = 48;
    const auto& [kind, name, file] = expense;
    switch (kind) {
      case TailCause::kCollection: return {kind, "in garbage collection"};
      case TailCause::kGil: return {kind, "waiting for the GIL"};
      case TailCause::kPreemption: return {kind, "waiting for a CPU"};
      case TailCause::kSuspended:
        return {kind, "suspended, while the thread serves others or is idle"};
      case TailCause::kRange: return {kind, fmt::format("in \"{}\"", printable(name))};
      case TailCause::kKernel:
        return {kind, "on the GPU in " + shorten_signature(printable(name), kNameWidth)};
      case TailCause::kPython: {
        const PythonFrame frame =
            analysis_.python().frame(std::ranges::max_element(lines, {}, [](const auto& each) {
                                       return each.second;
                                     })->first);
        return {kind, "in " + frame.text(), frame};
      }
      default: return {kind, "in " + shorten_signature(printable(name), kNameWidth)};
    }
  }

  const Analysis& analysis_;
  const Trace& trace_ = analysis_.trace();
  const std::vector<Range> slow_;
  const std::vector<Range> typical_;
  const std::string unit_;
  const size_t all_slow_;
  IdVector<ThreadId, IntervalSet> examined_ =
      IdVector<ThreadId, IntervalSet>(trace_.threads.size());
  IdVector<ThreadId, IntervalSet> in_typical_ = examined_;
  IdVector<ThreadId, std::vector<Charge>> charges_ =
      IdVector<ThreadId, std::vector<Charge>>(trace_.threads.size());
  StringPool names_;
  /// A typical instance's mean.
  std::map<Expense, double> usual_;
};

}  // namespace

std::vector<TailCause> find_tail_causes(const Analysis& analysis, const std::vector<Range>& slow,
                                        const std::vector<Range>& typical, Nanos median) {
  return TailExplainer(analysis, slow, typical).explain(median);
}

}  // namespace gpuprof::analysis
