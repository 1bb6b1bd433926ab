#pragma once

#include "analysis/diagnosis/finding.h"
#include "analysis/graphics/frames.h"

namespace gpuprof::analysis {

/// The main surface's frames after the warm-up.
struct FrameAccount {
  FrameSeries series;
  /// How many of the first frames are much slower than the rest.
  size_t warm_up = 0;
  FrameSummary summary;
  /// The average of the frames that do not stutter.
  FrameSummary usual;
  size_t other_surfaces = 0;
  /// From the last present to the end of the process or of the recording.
  Nanos after{};

  /// Time saved elsewhere would then only be spent waiting for it.
  bool is_paced_by_display() const;
  std::span<const TimedFrame> steady() const { return std::span(series.frames).subspan(warm_up); }
  Nanos steady_time() const { return Nanos(summary.time.total); }
  std::vector<Stutter> steady_stutters() const {
    return filtered(series.stutters, [this](const Stutter& one) { return one.frame >= warm_up; });
  }
};

std::optional<FrameAccount> account_for_frames(const Analysis& analysis);

std::vector<std::string_view> frame_finding_ids();

/// With their savings.
std::vector<Finding> find_frame_faults(const Analysis& analysis, const FrameAccount& account);

}  // namespace gpuprof::analysis
