#include "output/timeline/timeline.h"

#include <fmt/format.h>

#include <map>
#include <set>
#include <span>

#include "analysis/core/memory_use.h"
#include "analysis/core/ordering.h"
#include "output/timeline/lanes.h"

namespace gpuprof::output {
namespace {

constexpr int64_t kFirstMadeUp = 10'000'000;

/// Viewers merge tracks whose ids are equal, so what has no real id of its own gets one above
/// Linux's largest.
class UniqueIds {
 public:
  explicit UniqueIds(int64_t first_made_up) : next_(first_made_up) {}

  int64_t take(int64_t wanted = 0) {
    return wanted > 0 && wanted < kFirstMadeUp && used_.insert(wanted).second ? wanted : next_++;
  }

 private:
  std::set<int64_t> used_;
  int64_t next_;
};

/// The slices of one row of the picture, before overlaps split it into lanes.
using SliceRow = std::vector<Slice>;

class TimelineBuilder {
 public:
  explicit TimelineBuilder(const Analysis& analysis)
      : analysis_(analysis),
        trace_(analysis.trace()),
        thread_rows_(trace_.threads.size()),
        start_end_rows_(trace_.threads.size()),
        state_rows_(trace_.threads.size()),
        stream_rows_(trace_.streams.size()),
        projected_rows_(trace_.streams.size()) {}

  Timeline build() && {
    parallel_for(2, [this](size_t half) { half == 0 ? gather_gpu() : gather_host(); });
    std::vector<SliceRow*> rows;
    size_t slice_count = 0;
    for (std::vector<SliceRow>* family : std::initializer_list<std::vector<SliceRow>*>{
             &thread_rows_, &start_end_rows_, &state_rows_, &stream_rows_, &projected_rows_}) {
      for (SliceRow& row : *family) {
        rows.push_back(&row);
        slice_count += row.size();
      }
    }
    parallel_for(rows.size(), [&](size_t row) { sort_row(*rows[row]); });
    timeline_.slices.reserve(slice_count);
    timeline_.call_tracks.resize(trace_.calls.size());

    lay_out();
    add_device_counters();
    timeline_.shift = std::max(Nanos{}, -earliest_time());
    return std::move(timeline_);
  }

 private:
  Nanos earliest_time() const {
    Nanos earliest = trace_.event_span().start;
    for (const ThreadSpan& span : trace_.thread_spans)
      earliest = std::min(earliest, span.time.start);
    for (const CounterTrack& counter : timeline_.counters) {
      for (const Counter::Sample& sample : counter.samples)
        earliest = std::min(earliest, sample.time);
    }
    return earliest;
  }

  void gather_host() {
    for (const RangeId id : trace_.ranges.ids()) {
      const Range& range = trace_.ranges[id];
      auto& rows = range.style == RangeStyle::kPushPop ? thread_rows_ : start_end_rows_;
      rows[range.thread].push_back({range.time, index_of(id), 0, SliceKind::kRange});
    }
    const auto gather = [this](const auto& events, SliceKind kind) {
      for (uint32_t i = 0; i < events.size(); ++i)
        thread_rows_[events[i].thread].push_back({events[i].time, i, 0, kind});
    };
    gather(trace_.marks, SliceKind::kMark);
    gather(static_cast<const std::vector<Call>&>(trace_.calls), SliceKind::kCall);
    gather(trace_.os_calls, SliceKind::kOsCall);
    for (uint32_t i = 0; i < trace_.thread_spans.size(); ++i) {
      const ThreadSpan& span = trace_.thread_spans[i];
      state_rows_[span.thread].push_back({span.time, i, 0, SliceKind::kThreadState});
    }
    gather(trace_.library_calls, SliceKind::kLibraryCall);
  }

  void gather_gpu() {
    if (trace_.ops.empty()) return;
    const analysis::Launches& launches = analysis_.launches();
    const analysis::Attribution& attribution = analysis_.attribution();
    DenseMap<std::array<uint32_t, 2>, size_t> positions;
    std::vector<RangeId> ranges;
    for (const OpId id : trace_.ops.ids()) {
      const GpuOp& op = trace_.ops[id];
      stream_rows_[op.stream].push_back({op.time, index_of(id), 0, SliceKind::kOp});
      ranges.clear();
      attribution.append_ranges(launches[id], ranges);
      SliceRow& projected = projected_rows_[op.stream];
      for (const RangeId range : ranges) {
        const size_t position = positions.get({index_of(range), index_of(op.stream)}, [&] {
          projected.push_back({op.time, index_of(range), 0, SliceKind::kProjectedRange});
          return projected.size() - 1;
        });
        projected[position].time.include(op.time);
      }
    }
  }

  void sort_row(SliceRow& row) const {
    analysis::sort_nearly_sorted(row, [this](const Slice& a, const Slice& b) {
      if (a.time != b.time) return outer_first(a.time, b.time);
      if (a.kind != b.kind) return a.kind < b.kind;
      const bool are_ranges = a.kind == SliceKind::kRange || a.kind == SliceKind::kProjectedRange;
      return are_ranges &&
             analysis::is_outer(trace_, id_at<RangeId>(a.index), id_at<RangeId>(b.index));
    });
  }

  template <class Lanes>
  void add_tracks(SliceRow& row, const std::string& name, int64_t tid = 0) {
    Lanes lanes;
    const size_t first_track = timeline_.tracks.size();
    for (Slice slice : row) {
      const uint32_t lane = lanes.place(slice.time);
      if (first_track + lane == timeline_.tracks.size()) {
        timeline_.tracks.push_back({lane == 0 ? name : fmt::format("{} (lane {})", name, lane + 1),
                                    static_cast<uint32_t>(timeline_.groups.size() - 1),
                                    track_ids_.take(lane == 0 ? tid : 0), lane});
      }
      slice.track = first_track + lane;
      if (slice.kind == SliceKind::kCall)
        timeline_.call_tracks[id_at<CallId>(slice.index)] = slice.track;
      timeline_.slices.push_back(slice);
    }
    row = {};
  }

  std::string process_name(const Process& process) const {
    std::string name(process.name == StringId{} ? "Process" : trace_.strings[process.name]);
    if (process.rank) name += fmt::format(" rank {}", *process.rank);
    return process.pid < 0 ? name : fmt::format("{} [{}]", name, process.pid);
  }

  void lay_out() {
    IdVector<ProcessId, std::multimap<int64_t, ThreadId>> threads(trace_.processes.size());
    for (const ThreadId id : trace_.threads.ids())
      threads[trace_.threads[id].process].emplace(trace_.threads[id].tid, id);
    IdVector<ProcessId, std::map<GpuId, std::multimap<uint32_t, StreamId>>> streams(
        trace_.processes.size());
    for (const StreamId id : trace_.streams.ids()) {
      const Stream& stream = trace_.streams[id];
      if (!stream_rows_[id].empty()) streams[stream.process][stream.gpu].emplace(stream.number, id);
    }
    const auto order_of = [this](ProcessId id) {
      return std::pair(trace_.processes[id].rank, trace_.processes[id].pid);
    };
    for (const ProcessId id : analysis::sorted_ids<ProcessId>(
             trace_.processes.size(),
             [&](ProcessId a, ProcessId b) { return order_of(a) < order_of(b); })) {
      const Process& process = trace_.processes[id];
      for (const Counter& counter : trace_.counters) {
        if (counter.process == id)
          timeline_.counters.push_back({std::string(trace_.strings[counter.name]),
                                        static_cast<uint32_t>(timeline_.groups.size()),
                                        counter.samples});
      }
      timeline_.groups.push_back({process_name(process), group_ids_.take(process.pid), id});
      for (const auto& [tid, thread] : threads[id]) add_thread(thread);
      for (const auto& [gpu_id, on_gpu] : streams[id]) {
        timeline_.groups.push_back(
            {gpu_name(gpu_id) + ": " + process_name(process), group_ids_.take(), id, gpu_id});
        for (const auto& [number, stream] : on_gpu) add_stream(stream);
      }
    }
  }

  void add_device_counters() {
    std::map<GpuId, uint32_t> groups;
    const auto group_of = [&](GpuId id) {
      const auto [entry, is_new] = groups.try_emplace(id, timeline_.groups.size());
      if (is_new)
        timeline_.groups.push_back({id == kNone<GpuId> ? "Host memory" : gpu_name(id) + ": metrics",
                                    group_ids_.take(), kNone<ProcessId>, id});
      return entry->second;
    };
    for (const GpuMetric& metric : trace_.gpu_metrics)
      timeline_.counters.push_back(
          {std::string(trace_.strings[metric.name]), group_of(metric.gpu), metric.samples});
    for (analysis::MemoryUse& use : analysis::measure_memory(analysis_))
      timeline_.counters.push_back({fmt::format("{} Memory Allocated [bytes]", label(use.kind)),
                                    group_of(use.gpu), std::move(use.level)});
  }

  std::string gpu_name(GpuId id) const {
    const Gpu& gpu = trace_.gpus[id];
    return fmt::format("GPU {}{}{}", gpu.number, gpu.name.empty() ? "" : " ", gpu.name);
  }

  void add_thread(ThreadId id) {
    const Thread& thread = trace_.threads[id];
    const std::string name = thread_title(trace_, id);
    const size_t first_track = timeline_.tracks.size();
    add_tracks<NestingLanes>(thread_rows_[id], name, thread.tid);
    add_tracks<FlatLanes>(start_end_rows_[id], name + " start/end");
    add_tracks<FlatLanes>(state_rows_[id], name + " state");
    for (Track& track : std::span(timeline_.tracks).subspan(first_track)) track.thread = id;
  }

  void add_stream(StreamId id) {
    const Stream& stream = trace_.streams[id];
    std::string name = fmt::format("Stream {}", stream.number);
    if (stream.name != StringId{}) name += fmt::format(" {}", trace_.strings[stream.name]);
    add_tracks<NestingLanes>(projected_rows_[id], name + " NVTX");
    add_tracks<FlatLanes>(stream_rows_[id], name);
  }

  const Analysis& analysis_;
  const Trace& trace_;
  IdVector<ThreadId, SliceRow> thread_rows_;
  IdVector<ThreadId, SliceRow> start_end_rows_;
  IdVector<ThreadId, SliceRow> state_rows_;
  IdVector<StreamId, SliceRow> stream_rows_;
  IdVector<StreamId, SliceRow> projected_rows_;
  UniqueIds track_ids_{2 * kFirstMadeUp};
  UniqueIds group_ids_{kFirstMadeUp};
  Timeline timeline_;
};

}  // namespace

Timeline build_timeline(const Analysis& analysis) { return TimelineBuilder(analysis).build(); }

std::string thread_title(const Trace& trace, ThreadId id) {
  const Thread& thread = trace.threads[id];
  return fmt::format("{} [{}]", thread.name == StringId{} ? "Thread" : trace.strings[thread.name],
                     thread.tid);
}

StringId slice_name(const Trace& trace, const Slice& slice) {
  switch (slice.kind) {
    case SliceKind::kMark: return trace.marks[slice.index].name;
    case SliceKind::kCall: return trace.calls[id_at<CallId>(slice.index)].name;
    case SliceKind::kLibraryCall: return trace.library_calls[slice.index].name;
    case SliceKind::kOsCall: return trace.os_calls[slice.index].name;
    case SliceKind::kThreadState: return trace.thread_spans[slice.index].name;
    case SliceKind::kOp: return trace.ops[id_at<OpId>(slice.index)].name;
    default: return trace.ranges[id_at<RangeId>(slice.index)].name;
  }
}

}  // namespace gpuprof::output
