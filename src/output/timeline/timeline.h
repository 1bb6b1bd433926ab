#pragma once

#include <string>
#include <vector>

#include "analysis/core/analysis.h"

namespace gpuprof::output {

using analysis::Analysis;

enum class SliceKind : uint8_t {
  kRange,
  kMark,
  kLibraryCall,
  kCall,
  kOsCall,
  kProjectedRange,
  kThreadState,
  kOp
};

struct Slice {
  Interval time;
  /// Into the trace's table for that kind.
  uint32_t index;
  uint32_t track : 24;
  SliceKind kind : 8;
};

/// A process, or a GPU as one process uses it.
struct TrackGroup {
  std::string name;
  /// Unique. A real pid where there is one that has not been used yet.
  int64_t pid;
  ProcessId process = kNone<ProcessId>;
  GpuId gpu = kNone<GpuId>;
};

struct Track {
  std::string name;
  uint32_t group;
  /// Unique. A real tid where there is one that has not been used yet.
  int64_t tid;
  /// Above zero, it holds what overlaps the track before it.
  uint32_t lane = 0;
  /// kNone for a stream's.
  ThreadId thread = kNone<ThreadId>;
};

struct CounterTrack {
  std::string name;
  uint32_t group;
  std::vector<Counter::Sample> samples;
};

/// A trace laid out for a viewer. On a track, any two slices are apart or one within the other.
struct Timeline {
  std::vector<TrackGroup> groups;
  /// In the order to show them.
  std::vector<Track> tracks;
  /// A track's slices come in order, each before those that it contains.
  std::vector<Slice> slices;
  IdVector<CallId, uint32_t> call_tracks;
  std::vector<CounterTrack> counters;
  /// Added to every time, since viewers drop what lies before zero.
  Nanos shift{};
};

Timeline build_timeline(const Analysis& analysis);

/// What the names of its tracks start with.
std::string thread_title(const Trace& trace, ThreadId id);

StringId slice_name(const Trace& trace, const Slice& slice);

/// Those of SliceKind, with kOp's last and one for each OpKind.
inline constexpr auto kSliceCategories = std::to_array<std::string_view>(
    {"nvtx", "nvtx_mark", "library", "cuda_api", "osrt", "nvtx-kernel", "thread_state", "cuda",
     "cuda_memcpy", "cuda_memset", "cuda_graph"});

inline size_t slice_category(const Trace& trace, const Slice& slice) {
  const bool is_op = slice.kind == SliceKind::kOp;
  return static_cast<size_t>(slice.kind) +
         (is_op ? static_cast<size_t>(trace.ops[id_at<OpId>(slice.index)].kind) : 0);
}

}  // namespace gpuprof::output
