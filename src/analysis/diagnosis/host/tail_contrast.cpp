#include "analysis/diagnosis/host/tail_contrast.h"

#include "analysis/core/intervals.h"
#include "analysis/core/statistics.h"
#include "analysis/cpu/cpu_profile.h"
#include "base/text/text.h"
#include "model/names.h"

namespace gpuprof::analysis {
namespace {

/// Instances of one sort, as the time that they cover on each thread.
struct InstanceTimes {
  InstanceTimes(const Trace& trace, const std::vector<Range>& ranges)
      : by_thread(trace.threads.size()) {
    for (const Range& range : ranges) {
      add_to(total, range.time.duration());
      // What one thread does says little of a range that another ends.
      if (range.thread == range.end_thread) by_thread[range.thread].push_back(range.time);
    }
    for (IntervalSet& times : by_thread) times = union_of(std::move(times));
    count = static_cast<double>(ranges.size());
  }

  IdVector<ThreadId, IntervalSet> by_thread;
  Nanos total{};
  double count = 0;
};

class Contraster {
 public:
  Contraster(const Analysis& analysis, const std::vector<Range>& slow,
             const std::vector<Range>& typical)
      : analysis_(analysis),
        slow_(trace_, slow),
        typical_(trace_, typical),
        unit_(fold_name(trace_.strings[slow.front().name])) {}

  /// In the order of what tells a reader most.
  TailContrast contrast() && {
    add_interpreter();
    add_python();
    add_ranges();
    add_calls(trace_.calls);
    add_calls(trace_.os_calls);
    add_preemption();
    if (found_.lines.empty()) add_cpu_samples();
    return std::move(found_);
  }

 private:
  /// How much more of `time` a slow instance has than a typical one, in nanoseconds.
  double excess_in(ThreadId thread, Interval time) const {
    return static_cast<double>(overlap(slow_.by_thread[thread], time).count()) / slow_.count -
           static_cast<double>(overlap(typical_.by_thread[thread], time).count()) / typical_.count;
  }

  bool add(std::string_view preposition, const std::string& what, double excess) {
    if (excess < whole_ / 4) return false;
    found_.differences.push_back(
        fmt::format("{} more {}{}", human_duration(excess), preposition, what));
    if (found_.cause.empty() && excess > whole_ / 2) found_.cause = what;
    return true;
  }

  template <class Key>
  static const std::pair<const Key, double>* largest_of(const std::map<Key, double>& excesses) {
    const auto found =
        std::ranges::max_element(excesses, {}, [](auto& each) { return each.second; });
    return found == excesses.end() ? nullptr : &*found;
  }

  void add_interpreter() {
    const StringId collection = trace_.strings.find(kGarbageCollection);
    const StringId gil_wait = trace_.strings.find(kWaitingForGil);
    double collecting = 0;
    double in_gil_ranges = 0;
    double in_gil_samples = 0;
    for (const Range& range : trace_.ranges) {
      if (range.name == collection) collecting += excess_in(range.thread, range.time);
      if (range.name == gil_wait) in_gil_ranges += excess_in(range.thread, range.time);
    }
    for (const PythonSample& sample : trace_.python_samples) {
      if (sample.state == PythonState::kWaitingForGil)
        in_gil_samples += excess_in(sample.thread, sample.time);
    }
    add("in ", "garbage collection", collecting);
    add("", "waiting for the GIL", std::max(in_gil_ranges, in_gil_samples));
  }

  /// Names the innermost of the program's functions that has much of the excess, with its calls.
  void add_python() {
    struct Function {
      double excess = 0;
      size_t depth = 0;
      StackId counted_in = kNone<StackId>;
      std::map<FrameId, double> lines = {};
    };
    const PythonStacks& python = analysis_.python();
    std::map<StackId, double> by_stack;
    for (const ThreadId thread : trace_.threads.ids()) {
      for (const auto& [time, activity] : python.of(thread)) {
        // The interpreter stops a thread at whichever line it is on.
        if (activity.state != PythonState::kWaitingForGil)
          by_stack[activity.stack] += excess_in(thread, time);
      }
    }
    std::map<std::pair<std::string_view, std::string_view>, Function> functions;
    std::vector<FrameId> path;
    for (const auto& [stack, excess] : by_stack) {
      path.clear();
      for (StackId at = stack; at != kNone<StackId> && excess != 0; at = python.stacks().caller(at))
        path.push_back(python.stacks().innermost(at));
      for (size_t i = 0; i < path.size(); ++i) {
        const PythonFrame frame = python.frame(path[i]);
        Function& function = functions[{frame.file, frame.function}];
        if (std::exchange(function.counted_in, stack) == stack) continue;
        function.excess += excess;
        function.lines[path[i]] += excess;
        if (excess > 0) function.depth = std::max(function.depth, path.size() - i);
      }
    }
    const Function* best = nullptr;
    std::tuple<bool, Authorship, size_t> best_rank;
    for (const auto& [key, function] : functions) {
      const std::tuple rank(function.excess > 0.4 * whole_, authorship_of(key.first),
                            function.depth);
      if (best == nullptr || rank > best_rank) best = &function, best_rank = rank;
    }
    if (best == nullptr || !std::get<0>(best_rank) || !found_.cause.empty()) return;
    const PythonFrame frame = python.frame(largest_of(best->lines)->first);
    if (add("in ", frame.text(), best->excess))
      found_.lines.push_back({.frame = frame, .share = std::min(best->excess / whole_, 1.0)});
  }

  void add_ranges() {
    std::map<std::string, double> by_name;
    const RegionTree& tree = analysis_.regions();
    IdVector<RegionId, double> by_region(tree.regions.size());
    for (const InstanceTimes* sort : {&slow_, &typical_}) {
      const double weight = (sort == &slow_ ? 1 : -1) / sort->count;
      for (const ThreadId thread : trace_.threads.ids()) {
        for (const Interval time : sort->by_thread[thread]) {
          for (Nanos at = time.start; at < time.end;) {
            const auto [region, until] = analysis_.region_at(thread, at);
            by_region[region] +=
                weight * static_cast<double>((std::min(until, time.end) - at).count());
            at = until;
          }
        }
      }
    }
    // What is spread over a region's children counts for the region.
    for (size_t i = by_region.size(); i-- > 1;) {
      const auto id = id_at<RegionId>(i);
      const std::string name = by_region[id] == 0 ? "" : fold_numbers(tree.name(id));
      if (name.empty() || name == unit_ || name == kGarbageCollection) continue;
      (by_region[id] >= whole_ / 4 ? by_name[name] : by_region[tree.regions[id].parent]) +=
          by_region[id];
    }
    if (const auto* most = largest_of(by_name))
      add("in ", '"' + printable(most->first) + '"', most->second);
  }

  void add_calls(const auto& calls) {
    std::map<StringId, double> by_name;
    for (const Call& call : calls) {
      if (const double excess = excess_in(call.thread, call.time); excess != 0)
        by_name[call.name] += excess;
    }
    if (const auto* most = largest_of(by_name))
      add("in ", printable(trace_.strings[most->first]), most->second);
  }

  void add_preemption() {
    double excess = 0;
    for (const ThreadSpan& span : trace_.thread_spans) {
      if (span.state == ThreadState::kPreempted) excess += excess_in(span.thread, span.time);
    }
    add("", "waiting for a CPU", excess);
  }

  void add_cpu_samples() {
    constexpr int64_t kFewestSamples = 10;
    const auto profile_of = [this](const InstanceTimes& sort) {
      return profile_cpu(trace_, filtered(trace_.cpu_samples, [&](const CpuSample& sample) {
                           return meets(sort.by_thread[sample.thread], sample.time);
                         }));
    };
    const CpuProfile slow = profile_of(slow_);
    const CpuProfile typical = profile_of(typical_);
    const double more = static_cast<double>(slow.samples) -
                        static_cast<double>(typical.samples) * slow_.count / typical_.count;
    if (more < kFewestSamples || 2 * more < static_cast<double>(slow.samples)) return;
    const FunctionSamples top = flat_profile(slow).front();
    if (3 * top.self < slow.samples) return;
    constexpr size_t kNameWidth = 48;
    const std::string name =
        shorten_signature(printable(slow.functions[top.function].name), kNameWidth);
    found_.differences.push_back(
        fmt::format("{:.0f}% of its CPU samples in {}", percent(top.self, slow.samples), name));
    if (found_.cause.empty()) found_.cause = name;
  }

  const Analysis& analysis_;
  const Trace& trace_ = analysis_.trace();
  const InstanceTimes slow_;
  const InstanceTimes typical_;
  const std::string unit_;
  /// How much longer a slow one is.
  const double whole_ = static_cast<double>(slow_.total.count()) / slow_.count -
                        static_cast<double>(typical_.total.count()) / typical_.count;
  TailContrast found_;
};

}  // namespace

TailContrast contrast_instances(const Analysis& analysis, const std::vector<Range>& slow,
                                const std::vector<Range>& typical) {
  return Contraster(analysis, slow, typical).contrast();
}

}  // namespace gpuprof::analysis
