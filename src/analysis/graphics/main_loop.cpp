#include "analysis/graphics/main_loop.h"

#include <map>

#include "analysis/graphics/frames.h"
#include "base/text/text.h"
#include "model/graphics.h"

namespace gpuprof::analysis {
namespace {

/// The instances of a range or a kernel, by whether they start in a frame.
struct Instances {
  size_t inside = 0;
  size_t outside = 0;

  void add(Nanos start, const IntervalSet& frames) {
    ++(meets(frames, {start, start}) ? inside : outside);
  }

  /// The drawing loop has a few passes that no two presents enclose: the first, which may compile
  /// for longer than all the frames take, rehearsals, and a last one. So their time cannot decide.
  bool are_of_drawing_loop(size_t frames) const {
    constexpr size_t kMostPassesOutside = 4;
    return outside * frames <= kMostPassesOutside * inside;
  }
};

/// Without a "frame" that holds most of the steps: that is a computation between two pictures.
std::vector<Interval> without_computation(std::vector<Interval> frames, const Steps& steps) {
  const auto before = [&](Nanos time) {
    return std::ranges::lower_bound(steps.times, time, {}, &Interval::start);
  };
  std::erase_if(frames, [&](Interval frame) {
    const auto held = static_cast<size_t>(before(frame.end) - before(frame.start));
    return held >= kFewestSteps && 2 * held > steps.times.size();
  });
  return frames;
}

bool cuda_outweighs(const Trace& trace, const HostSteps& frames) {
  const IntervalSet span = {{frames.steps.times.front().start, frames.steps.times.back().end}};
  std::map<StringId, Instances> by_name;
  for (const GpuOp& op : trace.ops) by_name[op.name].add(op.time.start, span);
  std::vector<Interval> others;
  for (const GpuOp& op : trace.ops) {
    if (!by_name[op.name].are_of_drawing_loop(frames.steps.times.size())) others.push_back(op.time);
  }
  return total_length(difference_of(union_of(std::move(others)), span)) > total_length(span);
}

}  // namespace

bool outweighs_frames(const Trace& trace, const HostSteps& loop, const HostSteps& frames) {
  // A selection may hold just one frame, with the steps of its physics.
  const std::vector<Interval> times = loop.steps.is_named && !trace.holds_selection()
                                          ? without_computation(frames.steps.times, loop.steps)
                                          : frames.steps.times;
  const IntervalSet drawing = union_of(times);
  Instances steps;
  for (const Interval step : loop.steps.times) steps.add(step.start, drawing);
  if (!times.empty() && steps.are_of_drawing_loop(times.size())) return false;
  // Labels that repeat before the first present are a renderer's loading.
  const bool may_load = !loop.steps.is_named && !has_own_ranges(trace);
  const Interval counted{may_load ? frames.steps.times.front().start : -kTimeLimit, kTimeLimit};
  return overlap(difference_of(loop.ranges, drawing), counted) > total_length(drawing);
}

bool presents_are_main_loop(const Analysis& analysis) {
  const std::optional<HostSteps> steps = find_host_steps(analysis);
  const std::optional<HostSteps> frames = frames_as_steps(analysis.trace());
  // By time, since the program may have a loop of its own called "Frame".
  return steps && frames && steps->steps.times == frames->steps.times &&
         !cuda_outweighs(analysis.trace(), *frames);
}

std::string advice_on_frames_set_aside(const Analysis& analysis) {
  const Trace& trace = analysis.trace();
  const auto surfaces = frames_by_surface(trace);
  if (surfaces.empty() || !analysis.options().step.empty()) return {};
  return fmt::format(
      "The {} has {} too, but other work takes longer. For the frames alone, use --region {}:{}.",
      trace.holds_selection() ? "selection" : "trace", counted(surfaces.front().size(), "frame"),
      domain_of(trace, surfaces.front().front()), kFrameName);
}

}  // namespace gpuprof::analysis
