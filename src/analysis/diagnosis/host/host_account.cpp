#include "analysis/diagnosis/host/host_account.h"

#include "analysis/python/python_stacks.h"
#include "analysis/pytorch/modules.h"
#include "analysis/pytorch/range_names.h"

namespace gpuprof::analysis {
namespace {

/// The one that runs most Python code, unless the main thread runs half as much. Where the work is
/// spread thinly, as over a server's handlers, it is the main thread too.
std::optional<ThreadId> busiest_in_python(const Analysis& analysis) {
  const Trace& trace = analysis.trace();
  const PythonStacks& python = analysis.python();
  if (!python.has_time()) return std::nullopt;
  IdVector<ThreadId, Nanos> running(trace.threads.size());
  IdVector<ThreadId, Nanos> as_main(trace.threads.size());
  for (const ThreadId thread : running.ids()) {
    for (const auto& [time, activity] : python.of(thread)) {
      const PythonStacks::Traits& traits = python.traits(activity.stack);
      if (!traits.is_in_worker)
        add_to(as_main[thread], traits.is_importing ? Nanos(1) : time.duration());
      if (activity.state != PythonState::kBlocked && !traits.is_importing && !traits.coordinates)
        add_to(running[thread], time.duration());
    }
  }
  const auto busiest = id_at<ThreadId>(std::ranges::max_element(running) - running.begin());
  const auto main = id_at<ThreadId>(std::ranges::max_element(as_main) - as_main.begin());
  return running[busiest] >= as_main[main] / 5 && running[busiest] / 2 >= running[main] ? busiest
                                                                                        : main;
}

/// Otherwise by its ranges, and then by its CPU samples.
std::optional<ThreadId> busiest_thread(const Analysis& analysis) {
  if (const std::optional<ThreadId> thread = busiest_in_python(analysis)) return thread;
  const Trace& trace = analysis.trace();
  IdVector<ThreadId, std::vector<Interval>> ranges(trace.threads.size());
  for (const Range& range : trace.ranges) ranges[range.thread].push_back(range.time);
  IdVector<ThreadId, std::array<int64_t, 2>> work(trace.threads.size());
  for (const ThreadId thread : work.ids())
    work[thread][0] = total_length(union_of(std::move(ranges[thread]))).count();
  for (const CpuSample& sample : trace.cpu_samples) ++work[sample.thread][1];
  const auto busiest = std::ranges::max_element(work);
  if (busiest == work.end() || *busiest == std::array<int64_t, 2>{}) return std::nullopt;
  return id_at<ThreadId>(busiest - work.begin());
}

/// For each part, the times that would fit it.
std::array<std::vector<Interval>, kHostParts.size()> gather_parts(const Analysis& analysis,
                                                                  ThreadId thread) {
  using enum HostPart;
  const Trace& trace = analysis.trace();
  const PythonStacks& python = analysis.python();
  std::array<std::vector<Interval>, kHostParts.size()> parts;
  const auto add = [&](HostPart part, Interval time) { parts.at(index_of(part)).push_back(time); };
  const StringId collection = trace.strings.find(kGarbageCollection);
  const StringId gil_wait = trace.strings.find(kWaitingForGil);
  for (const Range& range : trace.ranges) {
    if (range.thread != thread) continue;
    if (range.name == collection) add(kCollection, range.time);
    if (range.name == gil_wait) add(kGil, range.time);
    const PytorchRole role = analysis.pytorch_roles().of(range);
    if (role == PytorchRole::kLoader) add(kLoader, range.time);
    if (role == PytorchRole::kOptimizer) add(kOptimizer, range.time);
    if (role == PytorchRole::kBackwardPass || role == PytorchRole::kBackwardNode)
      add(kBackward, range.time);
  }
  if (!analysis.modules().empty()) {
    for (const auto& stretch : analysis.modules().timelines[thread]) add(kModules, stretch.time);
  }
  const bool has_gil_ranges = !parts.at(index_of(kGil)).empty();
  for (const auto& [time, activity] : python.of(thread)) {
    if (python.traits(activity.stack).is_importing) add(kImport, time);
    if (activity.state == PythonState::kWaitingForGil && !has_gil_ranges) add(kGil, time);
    add(activity.state == PythonState::kBlocked ? kWaiting : kPython, time);
  }
  // nsys's samples have no state.
  for (const Call& call : trace.os_calls) {
    if (call.thread == thread) add(kWaiting, call.time);
  }
  add(kOther, kAllTime);
  return parts;
}

IntervalSet known_time(const Analysis& analysis, ThreadId thread) {
  const Trace& trace = analysis.trace();
  std::vector<Interval> times;
  for (const Range& range : trace.ranges) {
    if (range.thread == thread) times.push_back(range.time);
  }
  for (const auto& stretch : analysis.python().of(thread)) times.push_back(stretch.time);
  if (trace.holds_selection() && !times.empty()) return union_of(std::move(times));
  Interval span = Interval::nothing();
  for (const Interval time : times) span.include(time);
  for (const CpuSample& sample : trace.cpu_samples) {
    if (sample.thread == thread) span.include(sample.time);
  }
  return span.is_nothing() ? IntervalSet() : IntervalSet{span};
}

}  // namespace

std::optional<HostAccount> account_for_host(const Analysis& analysis,
                                            std::optional<HostSteps>& steps) {
  const std::optional<ThreadId> thread = steps ? steps->thread : busiest_thread(analysis);
  if (!thread) return std::nullopt;
  HostAccount account{*thread, known_time(analysis, *thread)};
  account.steady = account.time;
  if (steps) {
    const Interval timed{steps->steps.steady_from(), steps->steps.times.back().end};
    if (overlap(account.time, timed) >= timed.duration() - timed.duration() / 10) {
      account.steady = intersection_of(account.time, {timed});
      account.in_steps = intersection_of(account.steady, steps->ranges);
    } else {
      steps.reset();
    }
  }
  if (total_length(account.steady) == Nanos(0)) return std::nullopt;
  auto parts = gather_parts(analysis, *thread);
  IntervalSet rest = account.steady;
  for (size_t i = 0; i < parts.size(); ++i) {
    account.parts.at(i) = intersection_of(rest, union_of(std::move(parts.at(i))));
    rest = difference_of(rest, account.parts.at(i));
  }
  return account;
}

}  // namespace gpuprof::analysis
