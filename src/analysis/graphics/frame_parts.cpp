#include "analysis/graphics/frame_parts.h"

#include "analysis/graphics/queue_work.h"
#include "base/text/text.h"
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
  /// It waits for another thread, and not for a time or for input.
  bool is_for_thread = false;
};

/// What bears on the frames of one process.
struct ProcessActivity {
  std::map<ThreadId, std::vector<HostCall>> calls;
  std::map<ThreadId, IntervalSet> in_os;
  IntervalSet gpu_busy;
  bool has_gpu_times = false;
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
    const bool is_for_thread =
        contains_any(trace.strings[call.name], {"pthread_", "sem_", "futex"});
    activity.calls[call.thread].push_back(
        {call.time, call.name, Purpose::kOther, true, is_for_thread});
    activity.in_os[call.thread].push_back(call.time);
  }
}

/// True if `call` asks again what `last` asked, with next to nothing but sleep between.
bool polls_again(const HostCall& last, const HostCall& call, Nanos slept) {
  constexpr Nanos kLongestTurn = 50us;
  constexpr Nanos kLongestNap = 2ms;
  return call.purpose == Purpose::kWaitForGpu && call.name == last.name && slept < kLongestNap &&
         call.time.start - last.time.end - slept < kLongestTurn;
}

/// Leaves the outermost calls, in order and apart. A run of polls becomes one wait.
void keep_outer_calls(std::vector<HostCall>& calls) {
  sort_with(calls, [](auto& a, auto& b) { return outer_first(a.time, b.time); });
  std::vector<HostCall> outer;
  for (HostCall call : calls) {
    if (!outer.empty()) call.time.start = std::max(call.time.start, outer.back().time.end);
    if (call.time.start >= call.time.end) continue;
    const size_t naps = outer.size() > 1 && outer.back().is_os ? 1 : 0;
    const Nanos slept = naps > 0 ? outer.back().time.duration() : Nanos(0);
    if (!outer.empty() && polls_again(outer[outer.size() - 1 - naps], call, slept)) {
      outer.resize(outer.size() - naps);
      outer.back().time.end = call.time.end;
    } else {
      outer.push_back(call);
    }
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
  activity.has_gpu_times = !activity.gpu_busy.empty();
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

  /// True if another thread compiles for most of the wait, which ends just after that does.
  bool waits_for_compiler(const HostCall& call) const {
    const IntervalSet& compiling = activity_.compiling;
    const auto next = std::ranges::upper_bound(compiling, call.time.end, {}, &Interval::end);
    return call.is_for_thread && next != compiling.begin() &&
           call.time.end - std::prev(next)->end < kSlowCall &&
           overlap(compiling, call.time) > call.time.duration() / 2;
  }

  void add_call(const HostCall& call, Interval time) {
    using enum FramePart;
    const auto to = [&](FramePart part) {
      return [this, part, name = call.name](Interval piece) { add(piece, part, name); };
    };
    if (call.is_os)
      return waits_for_compiler(call) ? add(time, kCompile, activity_.compiler)
                                      : to(kBlocked)(time);
    // Without GPU times, a driver that blocks is taken to wait for the GPU.
    const auto unless_busy = [&](FramePart part) {
      return to(series_.has_gpu_times ? part : kGpu);
    };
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
          is_in_os ? add_wait(piece, call.name, unless_busy(kBlocked)) : to(kHost)(piece);
        });
      case Purpose::kMayWait: return add_wait(time, call.name, unless_busy(kHost));
      case Purpose::kOther: return to(kHost)(time);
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
    for (FrameSeries* series : surfaces) {
      series->has_gpu_times = activity.has_gpu_times;
      FrameDivider divider(activity, *series);
      for (TimedFrame& frame : series->frames) divider.divide(frame);
    }
  }
}

PartDetail detail_of(const Analysis& analysis, const FrameSeries& series,
                     std::span<const TimedFrame> frames, FramePart part) {
  PartDetail detail;
  for (const TimedFrame& frame : frames) {
    if (part == FramePart::kGpu) {
      for (const auto& [time, region] : analysis.regions().on_queues(series.process, frame.time))
        detail.regions[region] += time.duration();
    }
    for (const FrameStretch& stretch : series.stretches_in(frame.time)) {
      if (stretch.part != part) continue;
      if (stretch.call != StringId{}) detail.calls[stretch.call] += stretch.time.duration();
      for (Nanos at = stretch.time.start; at < stretch.time.end && part != FramePart::kGpu;) {
        const auto [region, until] = analysis.region_at(frame.thread, at);
        detail.regions[region] += std::min(until, stretch.time.end) - at;
        at = until;
      }
    }
  }
  for (auto& [call, time] : detail.calls) time /= std::ssize(frames);
  for (auto& [region, time] : detail.regions) time /= std::ssize(frames);
  return detail;
}

}  // namespace gpuprof::analysis
