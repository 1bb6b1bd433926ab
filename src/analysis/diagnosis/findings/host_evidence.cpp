#include "analysis/diagnosis/findings/host_evidence.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/core/intervals.h"
#include "analysis/core/statistics.h"
#include "analysis/cpu/cpu_profile.h"
#include "base/text.h"
#include "model/names.h"

namespace gpuprof::analysis::rules {
namespace {

constexpr size_t kFunctionsInJson = 10;
constexpr size_t kFunctionsInText = 3;
/// Shares of fewer are noise.
constexpr int64_t kFewestSamples = 20;

bool is_significant(Nanos time, const Finding& finding) { return time > finding.cost / 10; }

IdVector<ThreadId, IntervalSet> times_by_thread(const Trace& trace,
                                                const Packed<IdleStretch>& stretches,
                                                IdleCause cause) {
  IdVector<ThreadId, IntervalSet> times(trace.threads.size());
  for (const IdleStretch& stretch : stretches) {
    if (stretch.cause == cause && stretch.thread != kNone<ThreadId>)
      times[stretch.thread].push_back(stretch.time);
  }
  for (IntervalSet& set : times) set = union_of(std::move(set));
  return times;
}

std::vector<SampledFunction> most_sampled(const Trace& trace, std::span<const CpuSample> samples) {
  const CpuProfile profile = profile_cpu(trace, samples);
  std::vector<SampledFunction> functions;
  for (const FunctionSamples& each : flat_profile(profile)) {
    if (each.self == 0 || functions.size() == kFunctionsInJson) break;
    const CpuFunction& function = profile.functions[each.function];
    functions.push_back({function.name, std::string(function.module), each.self});
  }
  return functions;
}

std::string describe_functions(const std::vector<SampledFunction>& functions, int64_t samples) {
  constexpr size_t kNameWidth = 48;
  std::vector<std::string> parts;
  for (const SampledFunction& function : functions) {
    const double share = percent(function.samples, samples);
    if (parts.size() == kFunctionsInText || (!parts.empty() && share < 2)) break;
    parts.push_back(fmt::format("{} ({:.0f}%)",
                                shorten_signature(printable(function.name), kNameWidth), share));
  }
  return join(parts, ", ");
}

/// Empty unless one thread has over half of the samples.
std::string describe_busiest_thread(const Trace& trace, std::span<const CpuSample> samples) {
  IdVector<ThreadId, int64_t> counts(trace.threads.size());
  for (const CpuSample& sample : samples) ++counts[sample.thread];
  const auto busiest = id_at<ThreadId>(std::ranges::max_element(counts) - counts.begin());
  const double share = percent(counts[busiest], std::ssize(samples));
  if (share <= 50) return {};
  return fmt::format(" {:.0f}% of them are from thread {} of process {}.", share,
                     trace.threads[busiest].tid, trace.process_of(busiest).pid);
}

void explain_states(const StateTimes& states, Finding& finding) {
  if (states.total() == Nanos(0)) return;
  finding.metrics.emplace_back("running_ns", states[ThreadState::kRunning].count());
  finding.metrics.emplace_back("off_cpu_ns", states.off_cpu().count());
  const auto mention = [&](std::string_view state, Nanos time) {
    if (is_significant(time, finding))
      finding.evidence +=
          fmt::format(" For {} of that time it is {}.", human_duration(time), state);
  };
  if (!states.has_reasons()) {
    mention("off the CPU", states.off_cpu());
    return;
  }
  finding.metrics.emplace_back("preempted_ns", states[ThreadState::kPreempted].count());
  finding.metrics.emplace_back("blocked_ns", states[ThreadState::kBlocked].count());
  mention("preempted", states[ThreadState::kPreempted]);
  mention("blocked", states[ThreadState::kBlocked]);
}

}  // namespace

StateTimes explain_host_work(const Trace& trace, const Packed<IdleStretch>& stretches,
                             Nanos working, Finding& finding) {
  StateTimes states;
  if (trace.cpu_samples.empty() && trace.thread_spans.empty()) return states;
  const auto times = times_by_thread(trace, stretches, IdleCause::kHostWork);
  for (const ThreadSpan& span : trace.thread_spans)
    states.add(span.state, overlap(times[span.thread], span.time));
  explain_states(states, finding);

  std::vector<CpuSample> samples;
  for (const CpuSample& sample : trace.cpu_samples) {
    if (meets(times[sample.thread], sample.time)) samples.push_back(sample);
  }
  const int64_t count = std::ssize(samples);
  finding.functions = most_sampled(trace, samples);
  if (count > 0) finding.metrics.emplace_back("cpu_samples", count);
  if (count >= kFewestSamples && is_significant(working, finding))
    finding.evidence +=
        fmt::format(" Its {} from then are most often in {}.", counted(count, "CPU sample"),
                    describe_functions(finding.functions, count));
  return states;
}

void explain_host_waits(const Trace& trace, const Packed<IdleStretch>& stretches, Nanos waiting,
                        Finding& finding) {
  if (trace.cpu_samples.empty()) return;
  const auto waits = times_by_thread(trace, stretches, IdleCause::kHostWait);
  IdVector<RecordingId, IntervalSet> any_waits(trace.recordings.size());
  for (const ThreadId thread : waits.ids()) {
    IntervalSet& all = any_waits[trace.process_of(thread).recording];
    all.insert(all.end(), waits[thread].begin(), waits[thread].end());
  }
  for (IntervalSet& set : any_waits) set = union_of(std::move(set));

  std::vector<CpuSample> samples;
  for (const CpuSample& sample : trace.cpu_samples) {
    if (meets(any_waits[trace.process_of(sample.thread).recording], sample.time) &&
        !meets(waits[sample.thread], sample.time))
      samples.push_back(sample);
  }
  const int64_t count = std::ssize(samples);
  finding.other_functions = most_sampled(trace, samples);
  if (count > 0) finding.metrics.emplace_back("other_cpu_samples", count);
  if (count >= kFewestSamples && is_significant(waiting, finding))
    finding.evidence += fmt::format(" Meanwhile, {} from other threads are most often in {}.{}",
                                    counted(count, "CPU sample"),
                                    describe_functions(finding.other_functions, count),
                                    describe_busiest_thread(trace, samples));
}

}  // namespace gpuprof::analysis::rules
