#include "model/graphics.h"

#include <map>

#include "base/text/text.h"

namespace gpuprof {
namespace {

/// A process and its number for a surface. nsys names no surface, so there all count as one.
using SurfaceKey = std::pair<ProcessId, uint32_t>;

/// A new surface that starts after another's last present takes its place, as when a game goes to
/// the full screen. Surfaces are numbered in the order of their first presents.
void join_successors(std::map<SurfaceKey, std::vector<GraphicsEvent>>& presents) {
  for (auto next = presents.begin(); next != presents.end();) {
    const GraphicsEvent& first = next->second.front();
    const auto earlier =
        std::find_if(presents.lower_bound({next->first.first, 0}), next, [&](auto& other) {
          return first.frame == 1 && other.second.back().time.end < first.time.start;
        });
    if (earlier == next) {
      ++next;
      continue;
    }
    const uint32_t before = earlier->second.back().frame;
    for (const GraphicsEvent& call : next->second)
      earlier->second.emplace_back(call).frame += before;
    next = presents.erase(next);
  }
}

void add_frames(Trace& trace) {
  GraphicsPurposes purpose_of(trace);
  std::map<SurfaceKey, std::vector<GraphicsEvent>> presents;
  for (const Kind* kind : kGraphicsCallKinds) {
    trace.for_each<GraphicsEvent>(*kind, [&](const GraphicsEvent& call) {
      if (purpose_of(call.name) == GraphicsPurpose::kPresent)
        presents[{trace.process_id(call.thread), call.surface}].push_back(call);
    });
  }
  for (auto& [key, calls] : presents)
    sort_by(calls, [](const GraphicsEvent& call) { return call.time.end; });
  join_successors(presents);
  for (const auto& [key, calls] : presents) {
    for (uint32_t i = 1; i < calls.size(); ++i) {
      const GraphicsEvent& last = calls[i - 1];
      const GraphicsEvent& call = calls[i];
      // A gap means that presents were lost, or left out by a selection.
      if (call.surface != 0 && call.frame != last.frame + 1) continue;
      const bool has_cpu_time = call.thread == last.thread && last.cpu_time > 0;
      const GraphicsFrame frame{{last.time.end, call.time.end},
                                call.thread,
                                call.name,
                                key.second,
                                call.surface != 0 ? call.frame : i + 1,
                                has_cpu_time ? call.cpu_time - last.cpu_time : -1};
      trace.table(kGraphicsFrame).add(&frame);
    }
  }
}

void add_range(Trace& trace, Interval time, ThreadId thread, StringId name, StringId domain,
               NvtxType type) {
  const Range range{time, thread, thread, name, domain, 0, type};
  trace.table(kRange).add(&range);
}

void add_label_ranges(Trace& trace, const Kind& kind, std::string_view domain) {
  for (const GraphicsEvent& label : find_labels(trace, kind))
    add_range(trace, label.time, label.thread, label.text, trace.strings.intern(domain),
              is_queue_label(trace, label) ? NvtxType::kQueueLabel : NvtxType::kGraphicsLabel);
}

/// A program's own range for a frame ends a little after the present. So that it lies within ours,
/// an edge between frames moves to the end of any range that holds that edge and no other.
std::vector<Nanos> nesting_edges(const Trace& trace, const std::vector<GraphicsFrame>& frames) {
  std::vector<Nanos> edges;
  std::vector<ThreadId> threads;
  for (const GraphicsFrame& frame : frames) {
    for (const Nanos edge : {frame.time.start, frame.time.end}) {
      if (!edges.empty() && edges.back() == edge) continue;
      edges.push_back(edge);
      threads.push_back(frame.thread);
    }
  }
  std::vector<Nanos> moved = edges;
  for (const Range& range : trace.ranges) {
    const size_t first = std::ranges::upper_bound(edges, range.time.start) - edges.begin();
    if (first < edges.size() && range.thread == threads[first] && range.is_push_pop() &&
        (first + 1 == edges.size() || edges[first + 1] > range.time.end))
      moved[first] = std::max(moved[first], range.time.end);
  }
  std::vector<Nanos> both;
  size_t next = 0;
  for (const GraphicsFrame& frame : frames) {
    for (const Nanos edge : {frame.time.start, frame.time.end}) {
      while (edges[next] != edge) ++next;
      both.push_back(moved[next]);
    }
  }
  return both;
}

void add_frame_ranges(Trace& trace) {
  DenseIndex<ProcessId> done;
  for (const std::vector<GraphicsFrame>& frames : frames_by_surface(trace)) {
    const size_t known = done.size();
    if (done.insert(trace.process_id(frames.front().thread)) < known) continue;
    const std::vector<Nanos> edges = nesting_edges(trace, frames);
    const StringId name = trace.strings.intern(kFrameName);
    const StringId domain = trace.strings.intern(domain_of(trace, frames.front()));
    for (size_t i = 0; i < frames.size(); ++i) {
      if (const Interval time{edges[2 * i], edges[2 * i + 1]}; !time.is_nothing())
        add_range(trace, time, frames[i].thread, name, domain, NvtxType::kFrame);
    }
  }
}

}  // namespace

std::vector<GraphicsEvent> find_labels(const Trace& trace, const Kind& kind) {
  std::vector<GraphicsEvent> labels;
  trace.for_each<GraphicsEvent>(kind, [&](const GraphicsEvent& row) { labels.push_back(row); });
  if (&kind != &kVulkanLabel) {
    std::erase_if(labels, [](const GraphicsEvent& label) { return label.text == StringId{}; });
    return labels;
  }
  sort_by(labels, [](const GraphicsEvent& call) {
    return std::tuple(call.thread, call.correlation, call.time.start);
  });
  std::vector<GraphicsEvent> whole;
  for (size_t i = 1; i < labels.size(); ++i) {
    const GraphicsEvent& begin = labels[i - 1];
    const GraphicsEvent& end = labels[i];
    if (begin.thread == end.thread && begin.correlation == end.correlation &&
        begin.correlation != 0 && begin.text != StringId{} && end.text == StringId{})
      whole.emplace_back(begin).time = {std::min(begin.time.end, end.time.start), end.time.start};
  }
  return whole;
}

bool is_queue_label(const Trace& trace, const GraphicsEvent& label) {
  return trace.strings[label.name].starts_with("vkQueueBegin");
}

bool has_graphics(const Trace& trace) {
  return trace.table(kVulkanCall).size() + trace.table(kOpenGlCall).size() > 0;
}

bool has_own_ranges(const Trace& trace) {
  return std::any_of(trace.ranges.begin(), trace.ranges.end(),
                     [](const Range& range) { return !range.is_derived(); });
}

std::string_view domain_of(const Trace& trace, const GraphicsFrame& frame) {
  return trace.strings[frame.present].starts_with("vk") ? kVulkanDomain : kOpenGlDomain;
}

bool draws(const Trace& trace, Interval during) {
  GraphicsPurposes purpose_of(trace);
  bool is_found = false;
  for (const Kind* kind : kGraphicsCallKinds) {
    const EventTable& calls = trace.table(*kind);
    for (size_t row = 0; row < calls.size() && !is_found; ++row) {
      if (const Nanos start = calls.time(row).start; start < during.start || start > during.end)
        continue;
      const auto name = calls.get<StringId>(Role::kString, row);
      // These two are all that shows of drawing in immediate mode.
      is_found = purpose_of(name) == GraphicsPurpose::kDraw ||
                 is_one_of(trace.strings[name], {"glBegin", "glClear"}) ||
                 trace.strings[name].starts_with("vkQueueSubmit");
    }
  }
  return is_found;
}

std::vector<std::vector<GraphicsFrame>> frames_by_surface(const Trace& trace) {
  std::map<SurfaceKey, std::vector<GraphicsFrame>> surfaces;
  trace.for_each<GraphicsFrame>(kGraphicsFrame, [&](const GraphicsFrame& frame) {
    surfaces[{trace.process_id(frame.thread), frame.surface}].push_back(frame);
  });
  std::vector<std::vector<GraphicsFrame>> all;
  for (auto& [key, frames] : surfaces) {
    sort_by(frames, [](const GraphicsFrame& frame) { return frame.time.start; });
    all.push_back(std::move(frames));
  }
  sort_largest_first(all, [](const auto& frames) { return frames.size(); });
  return all;
}

void derive_graphics_events(Trace& trace) {
  if (trace.table(kGraphicsFrame).size() == 0) add_frames(trace);
  if (!trace.parts.has(kRange)) return;
  // A label may have been recorded before the trace began, and so have only its time on the GPU.
  if (trace.table(kVulkanWork).size() > 0) trace.strings.intern(kVulkanDomain);
  add_label_ranges(trace, kVulkanLabel, kVulkanDomain);
  add_label_ranges(trace, kOpenGlGroup, kOpenGlDomain);
  add_frame_ranges(trace);
}

}  // namespace gpuprof
