#include "analysis/graphics/frames.h"

#include "analysis/graphics/frame_parts.h"
#include "analysis/graphics/stutters.h"
#include "model/graphics.h"

namespace gpuprof::analysis {
namespace {

std::vector<FrameSeries> series_of_presents(const Trace& trace) {
  return mapped(frames_by_surface(trace), [&](const std::vector<GraphicsFrame>& frames) {
    return FrameSeries{
        trace.process_id(frames.front().thread),
        mapped(frames, [](const GraphicsFrame& frame) { return TimedFrame{frame}; })};
  });
}

std::vector<FrameSeries> series_of_steps(const Analysis& analysis) {
  const Trace& trace = analysis.trace();
  const std::optional<HostSteps> found = draws(trace) ? find_host_steps(analysis) : std::nullopt;
  if (!found) return {};
  const Interval loop{found->steps.times.front().start, found->steps.times.back().end};
  // What was drawn before it, such as a splash screen, does not make a loop a renderer.
  if (analysis.options().step.empty() && !draws(trace, loop)) return {};
  const Nanos span = loop.duration();
  // A selection of regions has none of the calls between them.
  if (trace.holds_selection() && !analysis.options().selects_time &&
      total_length(found->ranges) < span - span / 10)
    return {};
  const Steps& steps = found->steps;
  FrameSeries series{
      .process = analysis.trace().process_id(found->thread), .frames = {}, .region = steps.region};
  // The last has no next one to end it.
  for (uint32_t i = 0; i < std::max<size_t>(steps.times.size() - 1, 1); ++i)
    series.frames.push_back({{.time = steps.times[i], .thread = found->thread, .number = i + 1}});
  return {std::move(series)};
}

}  // namespace

std::span<const FrameStretch> FrameSeries::stretches_in(Interval time) const {
  const auto from = [this](Nanos start) {
    return std::ranges::lower_bound(stretches, start, {}, [](auto& one) { return one.time.start; });
  };
  return {from(time.start), from(time.end)};
}

FrameSummary::FrameSummary(std::span<const TimedFrame> frames)
    : slowest(frames.begin(), frames.end()) {
  auto lengths =
      mapped(frames, [](const TimedFrame& frame) { return frame.time.duration().count(); });
  time = summarize(lengths);
  p90 = quantile(lengths, 0.9);
  p95 = quantile(lengths, 0.95);
  p99 = quantile(lengths, 0.99);
  sort_largest_first(slowest, [](const TimedFrame& frame) { return frame.time.duration(); });
  slowest.resize((frames.size() + 99) / 100);
  for (size_t i = 0; i < parts.size(); ++i)
    parts.at(i) = total_time(frames, [i](auto& frame) { return frame.parts.at(i); }) / time.count;
  gpu_busy = total_time(frames, [](auto& frame) { return frame.gpu_busy; }) / time.count;
}

std::vector<FrameSeries> find_frames(const Analysis& analysis) {
  const Trace& trace = analysis.trace();
  if (!has_graphics(trace)) return {};
  std::vector<FrameSeries> all;
  if (analysis.options().step.empty()) all = series_of_presents(trace);
  const bool has_lost_presents =
      analysis.options().step.empty() && !trace.table(kGraphicsFrame).source_span.is_nothing();
  if (all.empty() && !has_lost_presents) all = series_of_steps(analysis);
  divide_frames(trace, all);
  for (FrameSeries& series : all) series.stutters = find_stutters(analysis, series);
  return all;
}

std::optional<HostSteps> frames_as_steps(const Trace& trace) {
  const std::vector<FrameSeries> all = series_of_presents(trace);
  if (all.empty()) return std::nullopt;
  const std::vector<TimedFrame>& frames = all.front().frames;
  HostSteps found{frames[frames.size() / 2].thread, {std::string(kFrameName), true}, {}};
  found.steps.times = mapped(frames, [](const TimedFrame& frame) { return frame.time; });
  found.steps.summarize_periods();
  found.ranges = union_of(found.steps.times);
  return found;
}

}  // namespace gpuprof::analysis
