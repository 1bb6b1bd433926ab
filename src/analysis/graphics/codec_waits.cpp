#include "analysis/graphics/codec_waits.h"

#include "analysis/diagnosis/findings/rules.h"
#include "base/text/text.h"
#include "model/graphics.h"

namespace gpuprof::analysis {
namespace {

using replay::length_of;
using replay::to_nanos;

constexpr size_t kFewestPictures = 3;
/// At this load, in percent, the engine has next to nothing to spare.
constexpr double kFullLoad = 85;

struct Codec {
  GraphicsPurpose purpose;
  std::string_view id;
  std::string_view noun;
  Metric load;
  std::string_view advice;
  std::string_view advice_if_full;
};

constexpr auto kCodecs = std::to_array<Codec>({
    {GraphicsPurpose::kDecode, "decoder-wait", "decoder", Metric::kDecoderUtilization,
     "Decode several pictures ahead, on a thread of its own, and map each only when it is needed. "
     "For JPEG, decode in batches.",
     "Decode fewer or smaller pictures, use a simpler codec profile, or spread the streams over "
     "more GPUs."},
    {GraphicsPurpose::kEncode, "encoder-wait", "encoder", Metric::kEncoderUtilization,
     "Keep several pictures in flight, and fetch their bitstreams on another thread.",
     "Use a faster preset or smaller pictures, or spread the streams over more GPUs."},
});

std::vector<VideoCall> calls_for(const Trace& trace, GraphicsPurpose purpose) {
  GraphicsPurposes purpose_of(trace);
  std::vector<VideoCall> calls;
  for (const Kind* kind : kVideoKinds) {
    trace.for_each<VideoCall>(*kind, [&](const VideoCall& call) {
      if (purpose_of(call.name) == purpose) calls.push_back(call);
    });
  }
  return calls;
}

/// The time that the pipeline loses, and the thread that is in the codec then.
struct Wait {
  IntervalSet times;
  ThreadId thread = kNone<ThreadId>;
};

/// With CUDA work, that is when a GPU is idle and its thread waits, in the codec or for a thread
/// that is.
Wait wait_of_gpus(const Diagnosis& diagnosis, const IntervalSet& in_codec) {
  Wait longest;
  for (const GpuAccount& gpu : diagnosis.gpus) {
    IntervalSet waiting;
    for (const IdleStretch& stretch : gpu.idle) {
      if (stretch.cause == IdleCause::kHostWait && stretch.time.start >= diagnosis.steady_from)
        waiting.push_back(stretch.time);
    }
    waiting = intersection_of(union_of(std::move(waiting)), in_codec);
    if (total_length(waiting) > total_length(longest.times)) longest.times = std::move(waiting);
  }
  return longest;
}

/// Otherwise it is the time of the thread that is in the codec most. One that also waits for others
/// is ahead of them, and holds nothing up.
Wait wait_of_threads(const Trace& trace, const std::vector<VideoCall>& calls, Interval span) {
  std::map<ThreadId, IntervalSet> threads;
  for (const VideoCall& call : calls) threads[call.thread].push_back(call.time);
  Wait longest;
  for (auto& [thread, times] : threads) {
    times = intersection_of(union_of(std::move(times)), {span});
    if (total_length(times) > total_length(longest.times)) longest = {times, thread};
  }
  IntervalSet blocked;
  for (const Call& call : trace.os_calls) {
    if (call.thread == longest.thread) blocked.push_back(call.time);
  }
  IntervalSet in_codecs;
  for (const Codec& codec : kCodecs) {
    for (const VideoCall& call : calls_for(trace, codec.purpose)) {
      if (call.thread == longest.thread) in_codecs.push_back(call.time);
    }
  }
  blocked = difference_of(union_of(std::move(blocked)), union_of(std::move(in_codecs)));
  return overlap(blocked, span) > span.duration() / 5 ? Wait() : longest;
}

std::optional<Finding> find_wait(const Analysis& analysis, const Diagnosis& diagnosis,
                                 const Codec& codec) {
  const Trace& trace = analysis.trace();
  const std::vector<VideoCall> calls = calls_for(trace, codec.purpose);
  if (calls.size() < kFewestPictures) return std::nullopt;
  const bool has_gpus = !diagnosis.gpus.empty();
  const Interval span = codec_span(trace).clipped_to({diagnosis.steady_from, kTimeLimit});
  if (span.is_nothing()) return std::nullopt;
  const Wait wait =
      has_gpus
          ? wait_of_gpus(diagnosis, union_of(mapped(calls, [](auto& one) { return one.time; })))
          : wait_of_threads(trace, calls, span);
  const Nanos cost = total_length(wait.times);
  const Nanos whole = std::max(diagnosis.steady_elapsed(), cost);
  if (!rules::Subject::matters(cost, whole, 10)) return std::nullopt;

  Blame blame(analysis.regions());
  NamedTimes names;
  for (const VideoCall& call : calls) {
    if (!meets(wait.times, call.time) || (!has_gpus && call.thread != wait.thread)) continue;
    names.add(call.name, overlap(wait.times, call.time));
    blame.add(analysis.region_at(call.thread, call.time.start).first, call.time);
  }
  const std::optional<double> load = codec_load(trace, codec.load, span);
  const bool is_full = load >= kFullLoad;
  // Overlap hides the shorter of the codec's time and the rest, and cannot take its load past all.
  double most = length_of(std::min(cost, whole - cost));
  if (load) most = std::min(most, length_of(whole) * std::max(0.0, 1 - *load / 100));
  // Then only a faster codec helps, and nothing says how much faster it can be.
  const bool is_guess = is_full || most < length_of(whole) / 10;
  const Estimate saved =
      is_guess ? Estimate{0, 0.3, 0.9} * length_of(cost) : Estimate{0.3, 0.85, 1} * most;
  Finding finding{.id = codec.id,
                  .cost = cost,
                  .region = blame.place(),
                  .advice = std::string(is_full ? codec.advice_if_full : codec.advice),
                  .metrics = {{"wait_ns", cost.count()}},
                  .waits = names.ranked(),
                  .example = blame.worst(),
                  .saving = {to_nanos(saved.poor), to_nanos(saved.likely), to_nanos(saved.good)},
                  .summary = fmt::format("waiting for its {}", codec.noun)};
  finding.remedy = {.action = fmt::format(
                        "{} the {}", is_guess ? "Speeding up" : "Running ahead with", codec.noun),
                    .is_guess = is_guess};
  if (diagnosis.steps) {
    finding.saving.step =
        to_nanos(diagnosis.steps->period.median * (1 - saved.likely / length_of(whole)));
    finding.saving.lies_in_steps = true;
  }
  finding.evidence = fmt::format("The pipeline waits for its {} for {} ({}){}: {}.", codec.noun,
                                 human_duration(cost), rules::share_of(cost, whole),
                                 has_gpus ? ", with the GPU's other engines idle" : "",
                                 names.describe(trace.strings));
  if (load) {
    finding.evidence += fmt::format(" The {}'s load is {:.0f}%{}.", codec.noun, *load,
                                    is_full ? ", so it is the limit" : "");
    finding.metrics.emplace_back("load_percent", std::llround(*load));
  }
  return finding;
}

}  // namespace

std::optional<double> codec_load(const Trace& trace, Metric metric, Interval time) {
  std::optional<double> highest;
  for (const GpuId gpu : trace.gpus.ids()) {
    const Counter* counter = trace.find_metric(gpu, name_of(metric));
    if (counter == nullptr) continue;
    const auto samples = filtered(counter->samples, [&](auto& one) {
      return time.contains({one.time, one.time});
    });
    double sum = 0;
    for (const Counter::Sample& sample : samples) sum += sample.value;
    if (sum > 0) highest = std::max(highest.value_or(0), sum / static_cast<double>(samples.size()));
  }
  return highest;
}

IntervalSet codec_time(const Trace& trace) {
  std::vector<Interval> times;
  for (const Codec& codec : kCodecs) {
    for (const VideoCall& call : calls_for(trace, codec.purpose)) times.push_back(call.time);
  }
  return union_of(std::move(times));
}

Interval codec_span(const Trace& trace) {
  Interval span = Interval::nothing();
  for (const Codec& codec : kCodecs) {
    const std::vector<VideoCall> calls = calls_for(trace, codec.purpose);
    for (size_t i = 0; i < calls.size() && calls.size() >= kFewestPictures; ++i)
      span.include(calls[i].time);
  }
  return span;
}

std::vector<std::string_view> codec_finding_ids() {
  return mapped(kCodecs, [](const Codec& codec) { return codec.id; });
}

std::vector<Finding> find_codec_waits(const Analysis& analysis, const Diagnosis& diagnosis) {
  std::vector<Finding> findings;
  for (const Codec& codec : kCodecs) {
    if (std::optional<Finding> finding = find_wait(analysis, diagnosis, codec))
      findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace gpuprof::analysis
