#include "analysis/findings/host_evidence.h"

#include <fmt/format.h>

#include "analysis/cpu_profile.h"
#include "analysis/intervals.h"
#include "analysis/statistics.h"
#include "base/text.h"
#include "trace/names.h"

namespace gpuprof::rules {
namespace {

constexpr size_t kFunctionsInJson = 10;
constexpr size_t kFunctionsInText = 3;
/// Shares of fewer are noise.
constexpr int64_t kFewestSamples = 20;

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

}  // namespace

HostEvidence::HostEvidence(const Trace& trace, std::span<const IdleStretch> stretches) {
  if (trace.cpu_samples.empty() && trace.thread_spans.empty()) return;
  IdVector<ThreadId, IntervalSet> times(trace.threads.size());
  for (const IdleStretch& stretch : stretches) {
    if (stretch.cause == IdleCause::kHostWork) times[stretch.thread].push_back(stretch.time);
  }
  for (IntervalSet& set : times) set = union_of(std::move(set));

  for (const ThreadSpan& span : trace.thread_spans)
    states.add(span.state, overlap(times[span.thread], span.time));

  std::vector<CpuSample> taken;
  for (const CpuSample& sample : trace.cpu_samples) {
    if (meets(times[sample.thread], sample.time)) taken.push_back(sample);
  }
  const CpuProfile profile = profile_cpu(trace, taken);
  samples = profile.samples;
  for (const FunctionSamples& each : flat_profile(profile)) {
    if (each.self == 0 || functions.size() == kFunctionsInJson) break;
    const CpuFunction& function = profile.functions[each.function];
    functions.push_back({function.name, std::string(function.module), each.self});
  }
}

void HostEvidence::add_to(Finding& finding, Nanos working) const {
  const Nanos worth_telling = finding.cost / 10;
  if (samples > 0) finding.metrics.emplace_back("cpu_samples", samples);
  finding.functions = functions;
  if (samples >= kFewestSamples && working > worth_telling)
    finding.evidence +=
        fmt::format(" Its {} from then are most often in {}.", counted(samples, "CPU sample"),
                    describe_functions(functions, samples));

  if (states.total() == Nanos(0)) return;
  finding.metrics.emplace_back("running_ns", states[ThreadState::kRunning].count());
  finding.metrics.emplace_back("off_cpu_ns", states.off_cpu().count());
  const auto tell = [&](std::string_view state, Nanos time) {
    if (time > worth_telling)
      finding.evidence +=
          fmt::format(" For {} of that time it is {}.", human_duration(time), state);
  };
  if (!states.has_reasons()) return tell("off the CPU", states.off_cpu());
  finding.metrics.emplace_back("preempted_ns", states[ThreadState::kPreempted].count());
  finding.metrics.emplace_back("blocked_ns", states[ThreadState::kBlocked].count());
  tell("preempted", states[ThreadState::kPreempted]);
  tell("blocked", states[ThreadState::kBlocked]);
}

}  // namespace gpuprof::rules
