#pragma once

#include "analysis/core/analysis.h"

namespace gpuprof::output {

using analysis::Analysis;

/// The style of the ranges that are drawn above the GPU work that they launched.
inline constexpr TrackStyle kProjectedStyle{"nvtx-kernel", "Range on the GPU", "", "range",
                                            " NVTX"};

struct Slice {
  /// In place of a kind's number: a range as the GPU ran it.
  static constexpr uint32_t kProjected = kKinds.size();

  Interval time;
  /// An OpId, a place in Trace::library_calls or thread_spans, or else a row of its kind's table.
  uint32_t index;
  uint32_t track : 24;
  /// Its kind's number.
  uint32_t source : 8;

  bool is_projected() const { return source == kProjected; }
  const Kind& kind() const { return is_projected() ? kRange : *kKinds[source]; }
  bool is(const Kind& other) const { return !is_projected() && kKinds[source] == &other; }
  bool is_instant() const {
    static constexpr auto kIsInstant = std::apply(
        [](auto... kind) {
          return std::array{(kind->name == kMark.name ||
                             (kind->is_instant() && kind->shape != Shape::kGpuState))...,
                            false};
        },
        kKinds);
    return kIsInstant[source];
  }
  bool is_op() const { return kind().shape == Shape::kGpuWork; }
  bool is_library_call() const {
    constexpr uint32_t kFirst = number_of(kLibraryKinds[0].kind);
    return source - kFirst < kLibraryKinds.size();
  }
  const TrackStyle& style() const { return is_projected() ? kProjectedStyle : kind().track; }
};

/// Slices in order, each before those that it contains. Overlaps split a row into lanes, and each
/// lane is a track.
struct SliceRow {
  static constexpr uint32_t kSources = Slice::kProjected + 1;

  size_t size() const { return starts.size(); }
  ListIterator<SliceRow, Slice> begin() const { return {this, 0}; }
  ListIterator<SliceRow, Slice> end() const { return {this, size()}; }

  [[gnu::always_inline]] Slice operator[](size_t i) const {
    const auto place = static_cast<uint32_t>(places[i]);
    return {{Nanos(starts[i]), Nanos(starts[i] + durations[i])},
            static_cast<uint32_t>(indexes[i]),
            first_track + place / kSources,
            place % kSources};
  }
  /// Its track will be first_track plus `lane`.
  void push_back(const Slice& slice, uint32_t lane) {
    starts.push_back(slice.time.start.count());
    durations.push_back(slice.time.duration().count());
    indexes.push_back(slice.index);
    places.push_back(lane * kSources + slice.source);
    lane_count = std::max(lane_count, lane + 1);
  }

  uint32_t first_track = 0;
  uint32_t lane_count = 0;
  /// A place is a lane and a source.
  PackedInts starts, durations, indexes, places;
};

/// A process, or a GPU as one process uses it.
struct TrackGroup {
  std::string name;
  /// Unique. A real pid where there is one that has not been used yet.
  int64_t pid;
  ProcessId process = kNone<ProcessId>;
  GpuId gpu = kNone<GpuId>;
  /// It holds graphics queues, which are not known to be on any of the GPUs.
  bool has_queues = false;
};

struct Track {
  std::string name;
  uint32_t group;
  /// Unique. A real tid where there is one that has not been used yet.
  int64_t tid;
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
  std::vector<SliceRow> rows;
  std::vector<CounterTrack> counters;
  /// Added to every time, since viewers drop what lies before zero.
  Nanos shift{};
};

Timeline build_timeline(const Analysis& analysis);

/// What the names of its tracks start with.
std::string thread_title(const Trace& trace, ThreadId id);

/// The text of a label on a graphics queue. None for any other slice.
StringId label_of(const Trace& trace, const Slice& slice);

StringId slice_name(const Trace& trace, const Slice& slice);

}  // namespace gpuprof::output
