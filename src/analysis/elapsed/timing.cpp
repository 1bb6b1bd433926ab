#include "analysis/elapsed/timing.h"

#include <cmath>

#include "base/text/utf8.h"

namespace gpuprof::analysis {
namespace {

/// The position of a step that is far longer than any other. One that recurs is part of the loop.
std::optional<size_t> find_lone_stall(const std::vector<double>& periods, double median) {
  constexpr size_t kFewestToTell = 5;
  if (periods.size() < kFewestToTell) return std::nullopt;
  const auto order = ids_by(periods.size(), [&](uint32_t i) { return -periods[i]; });
  const double excess = periods[order[0]] - median;
  if (excess > median / 4 && excess > 3 * (periods[order[1]] - median)) return order[0];
  return std::nullopt;
}

Interval nearest_in_length(std::span<const Interval> times, double length) {
  return *std::ranges::min_element(times, {}, [length](Interval time) {
    return std::abs(static_cast<double>(time.duration().count()) - length);
  });
}

}  // namespace

void measure_loop(LoopTiming& loop, const Steps& steps, double median, Interval run,
                  PeriodMeter& meter) {
  const std::span<const Interval> times = steps.timed();
  loop.steps = steps.times.size();
  loop.warm_up = steps.warm_up;
  loop.region = steps.first_region();
  loop.is_named = steps.is_named;
  loop.periods = mapped(times, [](Interval time) { return time.duration().count(); });
  loop.before = std::max(Nanos(0), steps.steady_from() - run.start);
  loop.after = std::max(Nanos(0), run.end - steps.times.back().end);
  constexpr size_t kUsualWarmUp = 3;
  const size_t usual_warm_up = std::max(kUsualWarmUp, loop.steps / 10);
  if (steps.warm_up > usual_warm_up) {
    const Nanos slow_steps = steps.steady_from() - steps.times[usual_warm_up].start;
    loop.long_warm_up =
        std::max(0.0, static_cast<double>(slow_steps.count()) -
                          median * static_cast<double>(steps.warm_up - usual_warm_up));
  }

  const auto periods = mapped(loop.periods, [](int64_t time) { return static_cast<double>(time); });
  const std::vector<double> weights = weights_around(periods, median);
  const std::optional<size_t> stall = find_lone_stall(periods, steps.period.median);
  if (stall) loop.lone_stall = times[*stall].duration();
  const auto usual_count = static_cast<double>(times.size() - (stall ? 1 : 0));
  std::vector<WeightedTime> middle;
  std::vector<WeightedTime> usual;
  std::vector<int64_t> usual_periods;
  for (size_t i = 0; i < times.size(); ++i) {
    middle.push_back({times[i], weights[i]});
    if (i == stall) continue;
    usual.push_back({times[i], 1 / usual_count});
    usual_periods.push_back(loop.periods[i]);
  }
  const Summary summary = summarize(usual_periods);
  loop.error = summary.deviation / std::sqrt(usual_count);
  meter.measure(loop.median, std::move(middle), nearest_in_length(times, median));
  meter.measure(loop.mean, std::move(usual), nearest_in_length(times, summary.mean));
}

ThreadId main_thread(const Analysis& analysis, Interval time,
                     const std::function<bool(ThreadId)>& is_wanted) {
  const Trace& trace = analysis.trace();
  const RangeIndex& index = analysis.range_index();
  std::pair longest(Nanos(0), kNone<ThreadId>);
  for (const ThreadId thread : trace.threads.ids()) {
    if (!is_wanted(thread)) continue;
    Nanos covered{};
    Nanos until = time.start;
    for (const RangeId id : index.ranges_of(thread)) {
      const Interval part = trace.ranges[id].time.clipped_to({until, time.end});
      if (part.is_nothing()) continue;
      covered += part.duration();
      until = part.end;
    }
    if (covered > longest.first) longest = {covered, thread};
  }
  return longest.second;
}

void add_host_time(const Analysis& analysis, ThreadId thread, Interval time, PeriodMeter& meter) {
  DenseMap<RegionId, uint32_t> numbers;
  while (time.start < time.end) {
    const std::pair<RegionId, Nanos> open = thread == kNone<ThreadId>
                                                ? std::pair(kRootRegion, time.end)
                                                : analysis.region_at(thread, time.start);
    const uint32_t number = numbers.get(open.first, [&] {
      const std::string path = analysis.regions().path(open.first);
      return meter.number_of({Activity::kHost, "", repair_utf8(path)}, path);
    });
    meter.add_exposed(number, {time.start, std::min(open.second, time.end)});
    time.start = open.second;
  }
}

IdVector<RecordingId, Interval> range_spans(const Trace& trace) {
  IdVector<RecordingId, Interval> spans(trace.recordings.size(), Interval::nothing());
  for (const Range& range : trace.ranges)
    spans[trace.process_of(range.thread).recording].include(range.time);
  return spans;
}

Timing time_ranges(const Analysis& analysis, const std::optional<HostSteps>& steps) {
  const Trace& trace = analysis.trace();
  const auto recording_of = [&](ThreadId thread) { return trace.process_of(thread).recording; };
  const IdVector<RecordingId, Interval> spans = range_spans(trace);
  const auto longest = std::ranges::max_element(
      spans, {}, [](Interval span) { return span.is_nothing() ? Nanos(-1) : span.duration(); });
  const auto recording = id_at<RecordingId>(longest - spans.begin());
  const ThreadId thread = steps && recording_of(steps->thread) == recording
                              ? steps->thread
                              : main_thread(analysis, *longest, [&](ThreadId other) {
                                  return recording_of(other) == recording;
                                });

  Timing timing;
  PeriodMeter run_meter;
  run_meter.measure(timing.run, {{*longest}}, *longest);
  add_host_time(analysis, thread, *longest, run_meter);
  run_meter.finish();
  if (!steps) return timing;

  PeriodMeter loop_meter;
  const Interval span = spans[recording_of(steps->thread)];
  measure_loop(timing.loop.emplace(), steps->steps, steps->steps.period.median, span, loop_meter);
  add_host_time(analysis, steps->thread, span, loop_meter);
  loop_meter.finish();
  return timing;
}

Timing time_frames(const Analysis& analysis, const FrameAccount& frames, const Steps& steps) {
  const FrameSeries& series = frames.series;
  const Interval run{steps.times.front().start, steps.times.back().end};
  Timing timing;
  PeriodMeter meter;
  meter.measure(timing.run, {{run}}, run);
  measure_loop(timing.loop.emplace(), steps, steps.period.median, run, meter);
  DenseMap<std::array<uint32_t, 2>, uint32_t> numbers;
  const auto add = [&](FramePart part, RegionId region, Interval time) {
    const uint32_t number = numbers.get({index_of(part), index_of(region)}, [&] {
      const std::string path = region == kRootRegion ? "" : analysis.regions().path(region);
      return meter.number_of({part == FramePart::kGpu ? Activity::kKernel : Activity::kHost,
                              std::string(name_of(part).label), repair_utf8(path)},
                             path);
    });
    if (time.start < time.end) meter.add_exposed(number, time);
  };
  for (const TimedFrame& frame : series.frames) {
    for (const auto& [time, part, call] : series.stretches_in(frame.time)) {
      Nanos at = time.start;
      if (part == FramePart::kGpu) {
        for (const auto& [work, region] : analysis.regions().on_queues(series.process, time)) {
          add(part, kRootRegion, {at, work.start});
          add(part, region, {std::max(at, work.start), work.end});
          at = std::max(at, work.end);
        }
      }
      while (part == FramePart::kHost && at < time.end) {
        const auto [region, until] = analysis.region_at(frame.thread, at);
        add(part, region, {at, std::min(until, time.end)});
        at = until;
      }
      add(part, kRootRegion, {at, time.end});
    }
  }
  meter.finish();
  return timing;
}

Timing time_recording(const Trace& trace) {
  Interval span;
  for (const Recording& recording : trace.recordings) {
    if (!recording.span.is_nothing() && recording.span.duration() > span.duration())
      span = recording.span;
  }
  // A selection keeps the span of its source.
  if (span == Interval{} || trace.holds_selection()) span = trace.event_span();
  Timing timing;
  PeriodMeter meter;
  meter.measure(timing.run, {{span}}, span);
  meter.add_exposed(meter.number_of({Activity::kHost, "the whole recording"}, ""), span);
  meter.finish();
  return timing;
}

}  // namespace gpuprof::analysis
