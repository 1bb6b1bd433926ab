#include <fmt/format.h>

#include <algorithm>

#include "analysis/cpu/cpu_profile.h"
#include "analysis/cpu/thread_times.h"
#include "analysis/diagnosis/findings/rules.h"
#include "analysis/graphics/codec_waits.h"
#include "base/text/text.h"
#include "events/graphics_calls.h"
#include "model/names/names.h"

namespace gpuprof::analysis::rules {
namespace {

constexpr size_t kFunctionsInJson = 10;
constexpr size_t kFunctionsInText = 3;
/// Shares of fewer are noise.
constexpr int64_t kFewestSamples = 20;

/// A sentence is left out if it would explain little of the cost.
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
  if (!states.has_reasons()) return mention("off the CPU", states.off_cpu());
  finding.metrics.emplace_back("preempted_ns", states[ThreadState::kPreempted].count());
  finding.metrics.emplace_back("blocked_ns", states[ThreadState::kBlocked].count());
  mention("preempted", states[ThreadState::kPreempted]);
  mention("blocked", states[ThreadState::kBlocked]);
}

/// Adds what the threads that kept a GPU waiting ran, for the `working` time that they were in no
/// CUDA or OS call. Gives their states in that time.
StateTimes explain_host_work(const Trace& trace, const Packed<IdleStretch>& stretches,
                             Nanos working, Finding& finding) {
  StateTimes states;
  if (trace.cpu_samples.empty() && trace.thread_spans.empty()) return states;
  const auto times = times_by_thread(trace, stretches, IdleCause::kHostWork);
  for (const ThreadSpan& span : trace.thread_spans)
    states.add(span.state, overlap(times[span.thread], span.time));
  explain_states(states, finding);

  const auto samples =
      filtered(trace.cpu_samples, [&](auto& one) { return meets(times[one.thread], one.time); });
  const int64_t count = std::ssize(samples);
  finding.functions = most_sampled(trace, samples);
  if (count > 0) finding.metrics.emplace_back("cpu_samples", count);
  if (count >= kFewestSamples && is_significant(working, finding))
    finding.evidence +=
        fmt::format(" Its {} from then are most often in {}.", counted(count, "CPU sample"),
                    describe_functions(finding.functions, count));
  return states;
}

/// Adds what other threads ran for the `waiting` time that those were in OS calls. A wait for a
/// data loader is only explained by the loader's own samples.
void explain_host_waits(const Trace& trace, const Packed<IdleStretch>& stretches, Nanos waiting,
                        Finding& finding) {
  if (trace.cpu_samples.empty()) return;
  const auto waits = times_by_thread(trace, stretches, IdleCause::kHostWait);
  IdVector<RecordingId, IntervalSet> any_waits(trace.recordings.size());
  for (const ThreadId thread : waits.ids()) {
    IntervalSet& all = any_waits[trace.process_of(thread).recording];
    append(all, waits[thread]);
  }
  for (IntervalSet& set : any_waits) set = union_of(std::move(set));

  const auto samples = filtered(trace.cpu_samples, [&](const CpuSample& sample) {
    return meets(any_waits[trace.process_of(sample.thread).recording], sample.time) &&
           !meets(waits[sample.thread], sample.time);
  });
  const int64_t count = std::ssize(samples);
  finding.other_functions = most_sampled(trace, samples);
  if (count > 0) finding.metrics.emplace_back("other_cpu_samples", count);
  if (count >= kFewestSamples && is_significant(waiting, finding))
    finding.evidence += fmt::format(" Meanwhile, {} from other threads are most often in {}.{}",
                                    counted(count, "CPU sample"),
                                    describe_functions(finding.other_functions, count),
                                    describe_busiest_thread(trace, samples));
}

constexpr size_t kMostPlaces = 3;

/// The gaps that end with data going to the GPU. What the host did in them made that data.
IntervalSet gaps_before_input(const Subject& subject, Upload least) {
  std::vector<Interval> gaps;
  for (const GpuAccount& gpu : subject.gpus) {
    Nanos busy_until = subject.trace.ops[gpu.ops.front()].time.start;
    for (size_t i = 0; i < gpu.ops.size(); ++i) {
      const GpuOp op = subject.trace.ops[gpu.ops[i]];
      if (op.is_transfer() && busy_until < op.time.start &&
          upload_that_opens(subject.trace, std::span(gpu.ops).subspan(i)) >= least)
        gaps.push_back({busy_until, op.time.start});
      busy_until = std::max(busy_until, op.time.end);
    }
  }
  return union_of(std::move(gaps));
}

std::string advice_on_input(const Subject& subject, bool is_blocked) {
  // A host that sleeps until a batch comes has workers already.
  const bool has_workers = subject.program().has_loader_workers || is_blocked;
  return subject.advice(
      "Prepare the next input while the GPU works, on other threads or in loader workers, or move "
      "that work to the GPU.",
      {{Toolchain::kPyTorch,
        has_workers
            ? "The loader workers do not keep up: raise num_workers, set persistent_workers=True, "
              "cache decoded samples, or move preprocessing to the GPU."
            : "Prepare the input ahead of the GPU, in loader workers: give the DataLoader "
              "num_workers and pin_memory=True, or move preprocessing to the GPU."},
       {Toolchain::kDirectives,
        "Do this host work on the GPU too, or start it while the kernels before it still run."}});
}

/// Takes the host's time in the stretches out of a replay.
Remedy speeding_up_host(const Subject& subject, const Packed<IdleStretch>& stretches, Nanos cost,
                        bool is_input) {
  // Input still has to be handed over. Of other host code, nothing says how much can go.
  const Estimate removed = is_input ? Estimate{0.6, 0.85, 1} : Estimate{0.4, 0.7, 1};
  IdVector<ProcessId, IntervalSet> times(subject.trace.processes.size());
  for (const IdleStretch& stretch : stretches)
    times[subject.trace.process_id(stretch.thread)].push_back(stretch.time);
  for (IntervalSet& set : times) set = union_of(std::move(set));
  return {is_input ? "Preparing the input ahead" : "Speeding up the host's code",
          [&trace = subject.trace, times = std::move(times), removed](
              const Node& node, Scenario scenario, Timing& timing) {
            // Only a long pause or a slow call can hold such a stretch.
            constexpr Nanos kShortest = std::chrono::microseconds(20);
            if (node.is_on_host() && node.lead.duration() + node.time.duration() > kShortest)
              shorten_within(node, times[trace.process_id(node.thread)], removed[scenario], timing);
          },
          subject.elapsed(cost, {1, 1, 1})};
}

Finding describe_starvation(const Subject& subject, RegionId place,
                            const Packed<IdleStretch>& stretches) {
  Blame blame(subject.regions);
  NamedTimes waits;
  NamedTimes cuda_calls;
  NamedTimes library_calls;
  Nanos in_libraries{};
  Nanos waiting{};
  Nanos in_cuda{};
  Nanos before_input{};
  const IntervalSet input_gaps = gaps_before_input(subject, Upload::kBulk);
  // A host that is blocked waits for input however small that is.
  const IntervalSet upload_gaps = gaps_before_input(subject, Upload::kSmall);
  for (const IdleStretch& stretch : stretches) {
    blame.add(stretch);
    if (stretch.cause != IdleCause::kOtherCall)
      add_to(before_input, overlap(stretch.cause == IdleCause::kHostWait ? upload_gaps : input_gaps,
                                   stretch.time));
    if (stretch.cause == IdleCause::kHostWork && stretch.call != StringId{}) {
      library_calls.add(stretch.call, stretch.time.duration());
      add_to(in_libraries, stretch.time.duration());
    }
    if (stretch.cause == IdleCause::kHostWork) continue;
    const bool is_wait = stretch.cause == IdleCause::kHostWait;
    (is_wait ? waits : cuda_calls).add(stretch.call, stretch.time.duration());
    add_to(is_wait ? waiting : in_cuda, stretch.time.duration());
  }
  const Nanos cost = blame.total();
  const Nanos working = cost - waiting - in_cuda;

  Finding finding = finding_from(blame);
  finding.region = place;
  finding.metrics = {{"host_work_ns", working.count()},
                     {"host_wait_ns", waiting.count()},
                     {"other_call_ns", in_cuda.count()}};
  finding.waits = waits.ranked();
  const std::string where = place == kRootRegion ? ""
                                                 : fmt::format(" while the host is in \"{}\"",
                                                               subject.regions.name(place));
  finding.evidence =
      fmt::format("The GPU has nothing to run for {}{}, which is {} of its idle time.",
                  human_duration(cost), where, share_of(cost, subject.idle));
  if (waiting > cost / 10)
    finding.evidence +=
        fmt::format(" The host waits in {}.", waits.describe(subject.trace.strings));
  explain_host_waits(subject.trace, stretches, waiting, finding);
  if (in_cuda > cost / 10)
    finding.evidence +=
        fmt::format(" The host is in {}.", cuda_calls.describe(subject.trace.strings));
  if (in_libraries > Nanos(0)) finding.metrics.emplace_back("library_ns", in_libraries.count());
  if (in_libraries > cost / 10)
    finding.evidence +=
        fmt::format(" The host works in {}.", library_calls.describe(subject.trace.strings));
  if (working - in_libraries > cost / 10)
    finding.evidence += fmt::format(" For {} the host is in no traced call.",
                                    human_duration(working - in_libraries));
  const StateTimes states = explain_host_work(subject.trace, stretches, working, finding);

  if (before_input > cost / 2) {
    finding.evidence += fmt::format(" Gaps that end with an upload of input make up {}.",
                                    human_duration(before_input));
    finding.metrics.emplace_back("before_input_ns", before_input.count());
  }

  if (states[ThreadState::kPreempted] > cost / 2) {
    finding.advice =
        "The thread is ready to run but has no CPU: give the job more cores, run fewer threads or "
        "workers (OMP_NUM_THREADS), or pin it to a core of its own.";
  } else if (in_libraries > cost / 2) {
    finding.advice =
        "This is the library's own work on the host: call it less often, on more data at a time, "
        "and reuse what it has set up or analysed, or queue GPU work before it.";
  } else if (before_input > cost / 2) {
    finding.advice = advice_on_input(subject, waiting > cost / 2);
  } else if (in_cuda > cost / 2) {
    finding.advice =
        "Create contexts, streams, modules and graphs once, before the work starts, and reuse "
        "them.";
  } else if (saturating_sum(waiting, states[ThreadState::kBlocked]) > cost / 2) {
    finding.advice =
        "Do this waiting on another thread, or start it a step early, so that the GPU has work "
        "queued meanwhile.";
  } else {
    finding.advice =
        "Speed up this host code, move it to another thread or to the GPU, or queue GPU work "
        "before it.";
  }
  finding.form = before_input > cost / 2 && in_libraries <= cost / 2 ? "input"
                 : in_cuda > cost / 2                                ? "set-up"
                                                                     : "host";
  finding.remedy = speeding_up_host(subject, stretches, cost, finding.form == "input");
  if (finding.form == "set-up") finding.remedy.action = "Setting up once";
  if (subject.analysis.python().has_time() || in_libraries > cost / 2) return finding;
  if (subject.trace.ranges.empty()) finding.advice += " NVTX ranges would show which phase it is.";
  if (subject.program().toolchain == Toolchain::kPyTorch) {
    finding.advice += " gpuprof profile --pytorch would name the lines.";
  } else if (working - states.off_cpu() > cost / 2 && subject.trace.cpu_samples.empty()) {
    finding.advice += " gpuprof profile --sample process-tree would name the functions.";
  }
  return finding;
}

}  // namespace

Findings cpu_bound(const Subject& subject) {
  const Coverage in_codecs(codec_time(subject.trace));
  // These have findings of their own, or are the display's pace.
  const auto waits_for_media = [&](const IdleStretch& stretch) {
    return stretch.cause == IdleCause::kHostWait &&
           (in_codecs.within(stretch.time) > stretch.time.duration() / 2 ||
            is_wait(graphics_purpose(subject.trace.strings[stretch.call])));
  };
  const auto for_starved = [&](auto visit) {
    subject.for_idle({IdleCause::kHostWork, IdleCause::kHostWait, IdleCause::kOtherCall},
                     [&](const IdleStretch& stretch) {
                       if (!is_communicating(subject.trace, stretch) && !waits_for_media(stretch))
                         visit(stretch);
                     });
  };
  Findings findings;
  std::optional<Blame> rest(std::in_place, subject.regions);
  for_starved([&](const IdleStretch& stretch) { rest->add(stretch.region, stretch.time); });
  while (findings.size() < kMostPlaces && subject.matters(rest->total())) {
    RegionId place = rest->place();
    while (!subject.matters(rest->within(place))) place = subject.regions.regions[place].parent;
    rest.emplace(subject.regions);
    Packed<IdleStretch> here;
    for_starved([&](const IdleStretch& stretch) {
      for (const Finding& earlier : findings) {
        if (subject.regions.is_within(stretch.region, earlier.region)) return;
      }
      subject.regions.is_within(stretch.region, place) ? here.push_back(stretch)
                                                       : rest->add(stretch.region, stretch.time);
    });
    findings.push_back(describe_starvation(subject, place, here));
  }
  return findings;
}

}  // namespace gpuprof::analysis::rules
