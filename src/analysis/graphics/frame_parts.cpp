#include "analysis/graphics/frame_parts.h"

#include "analysis/graphics/queue_work.h"
#include "events/cuda_calls.h"
#include "model/graphics.h"

namespace gpuprof::analysis {
namespace {

using namespace std::chrono_literals;
using Purpose = GraphicsPurpose;

/// A call that takes longer is not just queueing commands.
constexpr Nanos kSlowCall = 1ms;

struct HostCall {
  Interval time;
  StringId name{};
  Purpose purpose = Purpose::kOther;
  bool is_os = false;
};

/// What bears on the frames of one process.
struct ProcessActivity {
  std::map<ThreadId, std::vector<HostCall>> calls;
  std::map<ThreadId, IntervalSet> in_os;
  IntervalSet gpu_busy;
  /// Work had been submitted to a Vulkan queue, and had not started.
  IntervalSet queued;
  IntervalSet compiling;
  StringId compiler{};
  /// In order, from any thread.
  std::vector<Nanos> draws;
};

void add_calls(const Trace& trace, ProcessId process, ProcessActivity& activity) {
  GraphicsPurposes purpose_of(trace);
  const auto add = [&](const auto& call) {
    if (trace.process_id(call.thread) != process) return;
    const Purpose purpose = purpose_of(call.name);
    if (purpose == Purpose::kDraw) activity.draws.push_back(call.time.start);
    if (purpose == Purpose::kCompile) {
      activity.compiling.push_back(call.time);
      activity.compiler = call.name;
    }
    if (purpose > Purpose::kDraw || call.time.duration() > kSlowCall)
      activity.calls[call.thread].push_back({call.time, call.name, purpose});
  };
  for (const Kind* kind : kGraphicsCallKinds) trace.for_each<GraphicsEvent>(*kind, add);
  for (const Kind* kind : kVideoKinds) {
    // The parser only calls back into the program.
    trace.for_each<VideoCall>(*kind, [&](const VideoCall& call) {
      if (purpose_of(call.name) != Purpose::kOther) add(call);
    });
  }
  DenseMap<StringId, char> waits_for_gpu;
  for (const Call& call : trace.calls) {
    const auto classify = [&] {
      return static_cast<char>(classify_cuda_call(trace.strings[call.name]).has(kCanWaitForGpu));
    };
    if (trace.process_id(call.thread) == process && waits_for_gpu.get(call.name, classify) != 0)
      activity.calls[call.thread].push_back({call.time, call.name, Purpose::kWaitForGpu});
  }
  for (const Call& call : trace.os_calls) {
    if (trace.process_id(call.thread) != process) continue;
    activity.calls[call.thread].push_back({call.time, call.name, Purpose::kOther, true});
    activity.in_os[call.thread].push_back(call.time);
  }
}

/// Leaves the outermost calls, in order and apart.
void keep_outer_calls(std::vector<HostCall>& calls) {
  sort_with(calls, [](auto& a, auto& b) { return outer_first(a.time, b.time); });
  std::vector<HostCall> outer;
  for (HostCall call : calls) {
    if (!outer.empty()) call.time.start = std::max(call.time.start, outer.back().time.end);
    if (call.time.start < call.time.end) outer.push_back(call);
  }
  calls = std::move(outer);
}

IntervalSet find_queued_time(const Trace& trace, ProcessId process) {
  DenseMap<uint32_t, Nanos> submitted;
  trace.for_each<GraphicsEvent>(kVulkanCall, [&](const GraphicsEvent& call) {
    if (call.correlation != 0 && trace.process_id(call.thread) == process)
      submitted[call.correlation] = call.time.end;
  });
  std::vector<Interval> times;
  trace.for_each<GraphicsEvent>(kVulkanWork, [&](const GraphicsEvent& work) {
    const Nanos* since =
        trace.process_id(work.thread) == process ? submitted.find(work.correlation) : nullptr;
    if (since != nullptr && work.text == StringId{} && *since < work.time.start)
      times.push_back({*since, work.time.start});
  });
  return union_of(std::move(times));
}

ProcessActivity gather_activity(const Trace& trace, ProcessId process) {
  ProcessActivity activity;
  add_calls(trace, process, activity);
  for (auto& [thread, calls] : activity.calls) keep_outer_calls(calls);
  for (auto& [thread, times] : activity.in_os) times = union_of(std::move(times));
  activity.compiling = union_of(std::move(activity.compiling));
  std::ranges::sort(activity.draws);
  activity.gpu_busy = graphics_busy_time(trace, process);
  for (const GpuOp& op : trace.ops) {
    if (trace.process_id(op) == process) activity.gpu_busy.push_back(op.time);
  }
  activity.gpu_busy = union_of(std::move(activity.gpu_busy));
  activity.queued = find_queued_time(trace, process);
  return activity;
}

/// Calls `visit(part, is_covered)` for the pieces of `time` that the set covers and does not.
void split_by(const IntervalSet& set, Interval time, auto visit) {
  for (auto next = std::ranges::upper_bound(set, time.start, {}, &Interval::end);
       time.start < time.end;) {
    const bool is_covered = next != set.end() && next->start <= time.start;
    const Nanos until =
        next == set.end() ? time.end : std::min(time.end, is_covered ? (next++)->end : next->start);
    visit(Interval{time.start, until}, is_covered);
    time.start = until;
  }
}

class FrameDivider {
 public:
  FrameDivider(ProcessActivity& activity, FrameSeries& series)
      : activity_(activity), series_(series) {}

  void divide(TimedFrame& frame) {
    frame_ = &frame;
    const std::vector<HostCall>& calls = activity_.calls[frame.thread];
    Nanos at = frame.time.start;
    for (auto call =
             std::ranges::upper_bound(calls, at, {}, [](auto& one) { return one.time.end; });
         call != calls.end() && call->time.start < frame.time.end; ++call) {
      const Interval time = call->time.clipped_to(frame.time);
      add({at, time.start}, FramePart::kHost, {});
      add_call(*call, time);
      at = time.end;
    }
    add({at, frame.time.end}, FramePart::kHost, {});
    // Whatever of the host's time the thread cannot have run for, it was asleep or preempted.
    const Nanos off_cpu = frame.parts[FramePart::kHost] - Nanos(frame.cpu_time);
    if (frame.cpu_time >= 0 && off_cpu > Nanos(0)) {
      frame.parts[FramePart::kHost] -= off_cpu;
      frame.parts[FramePart::kBlocked] += off_cpu;
    }
    frame.gpu_busy = overlap(activity_.gpu_busy, frame.time);
    frame.draws = std::ranges::lower_bound(activity_.draws, frame.time.end) -
                  std::ranges::lower_bound(activity_.draws, frame.time.start);
  }

 private:
  void add(Interval time, FramePart part, StringId call) {
    if (time.start >= time.end) return;
    frame_->parts[part] += time.duration();
    series_.stretches.push_back({time, part, call});
  }

  /// The time for which the GPU works is its own, and the rest goes to `otherwise`.
  void add_wait(Interval time, StringId call, auto otherwise) {
    split_by(activity_.gpu_busy, time, [&](Interval piece, bool is_busy) {
      is_busy ? add(piece, FramePart::kGpu, call) : otherwise(piece);
    });
  }

  void add_call(const HostCall& call, Interval time) {
    using enum FramePart;
    const auto to = [&](FramePart part) {
      return [this, part, name = call.name](Interval piece) { add(piece, part, name); };
    };
    const auto unless_compiling = [&](Interval piece) {
      split_by(activity_.compiling, piece, [&](Interval part, bool is_compiling) {
        is_compiling ? add(part, kCompile, activity_.compiler) : add(part, kBlocked, call.name);
      });
    };
    if (call.is_os) return unless_compiling(time);
    switch (call.purpose) {
      case Purpose::kCompile: return to(kCompile)(time);
      case Purpose::kDecode:
      case Purpose::kEncode: return to(kBlocked)(time);
      case Purpose::kPresent:
      case Purpose::kWaitForDisplay: return add_wait(time, call.name, to(kPresent));
      case Purpose::kWaitForGpu:
        if (!series_.has_gpu_times) return to(kGpu)(time);
        // Work that does not start on an idle GPU waits for its image to leave the screen.
        return add_wait(time, call.name, [&](Interval idle) {
          split_by(activity_.queued, idle, [&](Interval piece, bool is_queued) {
            add(piece, is_queued && series_.region.empty() ? kPresent : kBlocked, call.name);
          });
        });
      case Purpose::kDraw:
        // A driver finishes a new shader when it is first drawn with.
        if (frame_->parts[kCompile] > Nanos(0)) return to(kCompile)(time);
        // Otherwise it is at work, unless it blocks because its queue is full.
        return split_by(activity_.in_os[frame_->thread], time, [&](Interval piece, bool is_in_os) {
          is_in_os ? add_wait(piece, call.name, to(kBlocked)) : to(kHost)(piece);
        });
      case Purpose::kOther: return add_wait(time, call.name, to(kHost));
    }
  }

  ProcessActivity& activity_;
  FrameSeries& series_;
  TimedFrame* frame_ = nullptr;
};

}  // namespace

void divide_frames(const Trace& trace, std::vector<FrameSeries>& all) {
  std::map<ProcessId, std::vector<FrameSeries*>> processes;
  for (FrameSeries& series : all) processes[series.process].push_back(&series);
  for (const auto& [process, surfaces] : processes) {
    ProcessActivity activity = gather_activity(trace, process);
    const bool has_gpu_times = !graphics_busy_time(trace, process).empty();
    for (FrameSeries* series : surfaces) {
      series->has_gpu_times = has_gpu_times;
      FrameDivider divider(activity, *series);
      for (TimedFrame& frame : series->frames) divider.divide(frame);
    }
  }
}

}  // namespace gpuprof::analysis
