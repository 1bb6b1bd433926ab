#pragma once

#include "analysis/core/analysis.h"
#include "analysis/steps/steps.h"

namespace gpuprof::analysis {

/// What the thread that ends a frame spends it on. docs/graphics.md defines each.
enum class FramePart : uint8_t { kGpu, kHost, kPresent, kCompile, kBlocked };

struct FramePartName {
  std::string_view key;
  std::string_view label;
};

inline constexpr auto kFrameParts = std::to_array<FramePartName>({
    {"gpu", "the GPU's work"},
    {"host", "the host's work"},
    {"present", "a wait for presentation"},
    {"compile", "a pipeline being compiled"},
    {"blocked", "a blocking call"},
});

constexpr const FramePartName& name_of(FramePart part) { return kFrameParts.at(index_of(part)); }

struct FrameTimes : std::array<Nanos, kFrameParts.size()> {
  Nanos& operator[](FramePart part) { return at(index_of(part)); }
  Nanos operator[](FramePart part) const { return at(index_of(part)); }
  FramePart largest() const { return id_at<FramePart>(std::ranges::max_element(*this) - begin()); }
};

struct TimedFrame : GraphicsFrame {
  /// They add up to its time.
  FrameTimes parts{};
  /// How long the process's queues and streams worked meanwhile.
  Nanos gpu_busy{};
  int64_t draws = 0;
};

/// A frame that takes far longer than those around it.
struct Stutter {
  /// Into FrameSeries::frames.
  size_t frame = 0;
  /// Over the median of its neighbours.
  Nanos excess{};
  FramePart cause = FramePart::kHost;
  /// The call or region that took longer, as "nanosleep for 50.1 ms".
  std::string detail = {};
  RegionId region = kRootRegion;
};

/// A stretch of a thread's time.
struct FrameStretch {
  Interval time;
  FramePart part = FramePart::kHost;
  /// The call, if it is in one.
  StringId call{};
};

/// The frames of one surface. Without presents, they are the steps of a program that draws.
struct FrameSeries {
  ProcessId process{};
  /// In order. There is at least one.
  std::vector<TimedFrame> frames;
  /// In order, and together all of the frames' time.
  std::vector<FrameStretch> stretches = {};
  std::vector<Stutter> stutters = {};
  /// The range that marks them, if presents do not.
  std::string region = {};
  /// Without these, a wait in a present may be one for the GPU.
  bool has_gpu_times = false;

  /// The stretches within `time`, which starts and ends with a frame.
  std::span<const FrameStretch> stretches_in(Interval time) const;
};

/// What several frames come to. Times are in nanoseconds.
struct FrameSummary {
  explicit FrameSummary(std::span<const TimedFrame> frames);

  Summary time;
  double p90 = 0;
  double p95 = 0;
  double p99 = 0;
  /// The slowest hundredth, and at least one.
  std::vector<TimedFrame> slowest;
  /// Of the average frame.
  FrameTimes parts{};
  Nanos gpu_busy{};
};

inline double frames_per_second(double frame_time) { return 1e9 / frame_time; }

inline constexpr Parts kFrameAnalysisParts = kAttribution;

/// That with the most frames first. The trace must have kFrameAnalysisParts.
std::vector<FrameSeries> find_frames(const Analysis& analysis);

/// The frames of the surface that has most, as steps. Nothing if there are no presents.
std::optional<HostSteps> frames_as_steps(const Trace& trace);

}  // namespace gpuprof::analysis
