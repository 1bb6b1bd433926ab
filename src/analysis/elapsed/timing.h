#pragma once

#include <optional>

#include "analysis/diagnosis/diagnosis.h"
#include "analysis/elapsed/breakdown.h"

namespace gpuprof::analysis {

/// The steps after the warm-up.
struct LoopTiming {
  /// With the warm-up.
  size_t steps = 0;
  size_t warm_up = 0;
  /// The region that marks them, or the first of their phases.
  std::string region;
  bool is_named = false;
  /// In nanoseconds.
  std::vector<int64_t> periods;
  Period median;
  /// Without a lone stall.
  Period mean;
  /// The standard error of that.
  double error = 0;
  /// The length of a step that stands far out from all others.
  std::optional<Nanos> lone_stall;
  /// The rest of the run.
  Nanos before{};
  Nanos after{};
  /// The extra time of slow steps that went on for too long to be start-up. It is part of `before`.
  double long_warm_up = 0;
};

/// How long a run and its steps took, and on what.
struct Timing {
  Period run;
  std::optional<LoopTiming> loop;
};

/// From the first launch to the end of the last GPU operation. Of a job, the slowest rank's.
struct GpuTiming : Timing {
  /// How long ranges went on before and after that, without the time in CUDA calls.
  Nanos head{};
  Nanos tail{};
  /// The run up to the end of the last range.
  Period run_with_tail;
  /// The recording was cut out of a longer run by time.
  bool is_window = false;
};

/// The trace must have GPU work.
GpuTiming time_gpu_work(const Analysis& analysis, const Diagnosis& diagnosis);

/// From the start of the first range to the end of the last. The trace must have ranges.
Timing time_ranges(const Analysis& analysis, const std::optional<HostSteps>& steps);

/// From the start of the first frame to the end of the last, by what the frames' time went to.
Timing time_frames(const Analysis& analysis, const FrameAccount& frames, const Steps& steps);

/// All that was recorded, with no breakdown.
Timing time_recording(const Trace& trace);

// What those share.

/// Has `meter` fill in the loop's periods. `median` may be that of another rank.
void measure_loop(LoopTiming& loop, const Steps& steps, double median, Interval run,
                  PeriodMeter& meter);

/// The thread whose ranges cover the most of `time`, among those that `is_wanted`; or kNone.
ThreadId main_thread(const Analysis& analysis, Interval time,
                     const std::function<bool(ThreadId)>& is_wanted);

/// Gives each moment to the innermost region of the thread.
void add_host_time(const Analysis& analysis, ThreadId thread, Interval time, PeriodMeter& meter);

/// For each recording, from the start of its first range to the end of its last.
IdVector<RecordingId, Interval> range_spans(const Trace& trace);

}  // namespace gpuprof::analysis
