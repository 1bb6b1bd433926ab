#include "output/timeline/timeline.h"

#include <deque>
#include <set>

#include "analysis/core/memory_use.h"
#include "analysis/sharing/turns.h"
#include "model/device_metrics.h"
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

/// One row of the picture, and its events until they are sorted into it.
struct RowBuilder : SliceRow {
  /// Each source's Slice::index values, or positions in `projected`.
  std::map<uint32_t, std::vector<uint32_t>> by_source;
  /// The ranges on a stream, which are in no table of the trace.
  std::deque<Slice> projected;
};

// These tell a thread's or a stream's rows apart, and give their order. A kind with a track of its
// own has kOwnRows plus its number.
constexpr uint32_t kProjectedRow = 0;
constexpr uint32_t kSharedRow = 1;
constexpr uint32_t kStartEndRow = 2;
constexpr uint32_t kOwnRows = 3;
using Rows = std::map<uint32_t, RowBuilder>;

class TimelineBuilder {
 public:
  explicit TimelineBuilder(const Analysis& analysis) : analysis_(analysis) {}

  Timeline build() && {
    parallel_for(2, [this](size_t half) { half == 0 ? gather_gpu() : gather_host(); });
    // Ranges and calls nest. What overlaps by chance should not look as if it did.
    std::vector<std::pair<RowBuilder*, bool>> rows;
    for (Rows& of_thread : thread_rows_) {
      for (auto& [family, row] : of_thread)
        rows.emplace_back(&row,
                          family == kSharedRow ||
                              (family >= kOwnRows && kKinds.at(family - kOwnRows)->track.nests));
    }
    for (Rows& of_stream : stream_rows_) {
      for (auto& [family, row] : of_stream) rows.emplace_back(&row, family == kProjectedRow);
    }
    for (auto& [process, queues] : queue_rows_) {
      for (auto& [queue, of_queue] : queues) rows.emplace_back(&of_queue[kSharedRow], true);
    }
    parallel_for(rows.size(), [&](size_t i) {
      const auto [row, nests] = rows[i];
      nests ? sort_into_lanes<NestingLanes>(*row) : sort_into_lanes<FlatLanes>(*row);
    });
    lay_out();
    add_device_counters();
    timeline_.shift = std::max(Nanos{}, -earliest_time());
    return std::move(timeline_);
  }

 private:
  Nanos earliest_time() const {
    Nanos earliest = trace_.event_span().start;
    for (const SliceRow& row : timeline_.rows) earliest = std::min(earliest, row[0].time.start);
    for (const CounterTrack& counter : timeline_.counters) {
      for (const Counter::Sample& sample : counter.samples)
        earliest = std::min(earliest, sample.time);
    }
    return earliest;
  }

  static uint32_t family_of(const Kind& kind) {
    return kind.track.suffix.empty() ? kSharedRow : kOwnRows + number_of(kind);
  }

  /// The kinds on threads or streams that need nothing but their descriptor.
  void gather_tables(Role owner, std::vector<Rows>& owners) const {
    for (const EventTable& table : trace_.tables) {
      const Kind& kind = table.kind();
      const Slice blank{{}, 0, 0, static_cast<uint32_t>(number_of(kind))};
      if (kind.track.category.empty() || !kind.has(owner) || &kind == &kRange || blank.is_op() ||
          blank.is_library_call() || &kind == &kContextSwitch || kind.shape == Shape::kQueueWork)
        continue;
      const uint32_t family = family_of(kind);
      for (uint32_t row = 0; row < table.size(); ++row) {
        // What outlives capture windows would stretch the picture back to the program's start.
        if (kind.window == WindowPolicy::kSinceLaunch && !table.time(row).touches(shown_)) continue;
        owners[table.get<size_t>(owner, row)][family].by_source[blank.source].push_back(row);
      }
    }
  }

  void gather_host() {
    constexpr uint32_t kRangeNumber = number_of(kRange);
    for (const RangeId id : trace_.ranges.ids()) {
      const Range& range = trace_.ranges[id];
      const uint32_t family = range.is_push_pop() ? kSharedRow : kStartEndRow;
      thread_rows_[range.thread][family].by_source[kRangeNumber].push_back(index_of(id));
    }
    gather_tables(Role::kThread, thread_rows_);
    const auto add = [this](const auto& event, uint32_t index, const Kind& kind) {
      thread_rows_[event.thread][family_of(kind)].by_source[number_of(kind)].push_back(index);
    };
    for (uint32_t i = 0; i < trace_.thread_spans.size(); ++i)
      add(trace_.thread_spans[i], i, kContextSwitch);
    for (uint32_t i = 0; i < trace_.library_calls.size(); ++i)
      add(trace_.library_calls[i], i, kind_of(trace_.library_calls[i].kind));
  }

  void gather_queues() {
    for (const Kind* kind : kQueueWorkKinds) {
      uint32_t row = 0;
      trace_.for_each<GraphicsEvent>(*kind, [&](const GraphicsEvent& work) {
        Rows& rows =
            queue_rows_[trace_.process_id(work.thread)][{kind != &kVulkanWork, work.context}];
        rows[kSharedRow].by_source[number_of(*kind)].push_back(row++);
      });
    }
  }

  void gather_gpu() {
    gather_queues();
    gather_tables(Role::kStream, stream_rows_);
    if (trace_.ops.empty()) return;
    for (const OpId id : trace_.ops.ids()) {
      const GpuOp& op = trace_.ops[id];
      stream_rows_[op.stream][kSharedRow].by_source[number_of(kind_of(op.kind))].push_back(
          index_of(id));
    }
    const Launches& launches = analysis_.launches();
    const analysis::Attribution& attribution = analysis_.attribution();
    // All streams share this, so a position counts only if the slice there is the range's.
    IdVector<RangeId, uint32_t> positions(trace_.ranges.size());
    std::vector<RangeId> ranges;
    for (Rows& rows : stream_rows_) {
      if (!rows.contains(kSharedRow)) continue;
      std::deque<Slice> projected;
      for (const OpKind kind : kOpKinds) {
        for (const uint32_t op : rows[kSharedRow].by_source[number_of(kind_of(kind))]) {
          const Interval time = trace_.ops[id_at<OpId>(op)].time;
          ranges.clear();
          attribution.append_ranges(launches[id_at<OpId>(op)], ranges);
          for (const RangeId range : ranges) {
            uint32_t& position = positions[range];
            if (position >= projected.size() || projected[position].index != index_of(range)) {
              position = projected.size();
              projected.push_back({time, index_of(range), 0, Slice::kProjected});
            }
            projected[position].time.include(time);
          }
        }
      }
      if (projected.empty()) continue;
      rows[kProjectedRow].by_source[Slice::kProjected] =
          mapped(IdRange<uint32_t>(projected.size()), std::identity());
      rows[kProjectedRow].projected = std::move(projected);
    }
  }

  bool is_before(const Slice& a, const Slice& b) const {
    if (a.time != b.time) return outer_first(a.time, b.time);
    if (a.source != b.source || &a.kind() != &kRange)
      return std::pair(a.style().depth, a.index) < std::pair(b.style().depth, b.index);
    return analysis::is_outer(trace_, id_at<RangeId>(a.index), id_at<RangeId>(b.index));
  }

  /// Sorts each source's events, which are nearly in order already, and merges them.
  template <class Lanes>
  [[gnu::flatten]] void sort_into_lanes(RowBuilder& row) const {
    auto by_source = std::move(row.by_source);
    const std::deque<Slice> projected = std::move(row.projected);
    const auto slice_at = [&](uint32_t source, uint32_t index) {
      if (source == Slice::kProjected) return projected[index];
      Slice slice{{}, index, 0, source};
      slice.time = slice.is_op()              ? trace_.ops[id_at<OpId>(index)].time
                   : slice.is_library_call()  ? trace_.library_calls[index].time
                   : slice.is(kContextSwitch) ? trace_.thread_spans[index].time
                                              : trace_.tables[source].time(index);
      return slice;
    };
    // The next slice of each source, and its indexes from there on.
    std::vector<std::pair<Slice, std::span<const uint32_t>>> heads;
    for (auto& [source, indexes] : by_source) {
      sort_with(indexes, [&, source = source](uint32_t a, uint32_t b) {
        return is_before(slice_at(source, a), slice_at(source, b));
      });
      if (!indexes.empty()) heads.emplace_back(slice_at(source, indexes[0]), indexes);
    }
    for (Lanes lanes; !heads.empty();) {
      const auto head = std::ranges::min_element(
          heads, [this](auto& a, auto& b) { return is_before(a.first, b.first); });
      auto& [slice, rest] = *head;
      row.push_back(slice, lanes.place(slice.time));
      rest = rest.subspan(1);
      if (rest.empty()) {
        heads.erase(head);
      } else {
        slice = slice_at(slice.source, rest[0]);
      }
    }
    for (PackedInts* list : {&row.starts, &row.durations, &row.indexes, &row.places}) list->seal();
  }

  void add_rows(Rows& rows, const std::string& name, ThreadId thread) {
    const int64_t tid = thread == kNone<ThreadId> ? 0 : trace_.threads[thread].tid;
    for (auto& [family, row] : rows) {
      const std::string title =
          name + std::string(family == kStartEndRow ? " start/end" : row[0].style().suffix);
      // Tracks that a later release added leave the ids of the others as they were.
      UniqueIds& ids = row[0].kind().reports.stem.empty() ? track_ids_ : added_ids_;
      row.first_track = timeline_.tracks.size();
      for (uint32_t lane = 0; lane < row.lane_count; ++lane) {
        timeline_.tracks.push_back(
            {lane == 0 ? title : fmt::format("{} (lane {})", title, lane + 1),
             static_cast<uint32_t>(timeline_.groups.size() - 1),
             ids.take(lane == 0 && family == kSharedRow ? tid : 0), thread});
      }
      timeline_.rows.push_back(std::move(row));
    }
  }

  std::string process_name(const Process& process) const {
    std::string name(process.name == StringId{} ? "Process" : trace_.strings[process.name]);
    if (process.rank) name += fmt::format(" rank {}", *process.rank);
    return process.pid < 0 ? name : fmt::format("{} [{}]", name, process.pid);
  }

  void lay_out() {
    IdVector<ProcessId, std::multimap<int64_t, ThreadId>> threads(trace_.processes.size());
    for (const ThreadId id : trace_.threads.ids())
      threads[trace_.process_id(id)].emplace(trace_.threads[id].tid, id);
    IdVector<ProcessId, std::map<GpuId, std::multimap<uint32_t, StreamId>>> streams(
        trace_.processes.size());
    for (const StreamId id : trace_.streams.ids()) {
      const Stream& stream = trace_.streams[id];
      if (!stream_rows_[id].empty()) streams[stream.process][stream.gpu].emplace(stream.number, id);
    }
    const std::vector<analysis::ContextTurns> contexts = analysis::find_turns(trace_);
    std::multimap<std::pair<ProcessId, GpuId>, const analysis::ContextTurns*> switched;
    for (const analysis::ContextTurns& context : contexts) {
      if (context.gpu == kNone<GpuId> || shown_of(context).empty()) continue;
      switched.emplace(std::pair(context.process, context.gpu), &context);
      streams[context.process].try_emplace(context.gpu);
    }
    const auto order_of = [this](ProcessId id) {
      return std::pair(trace_.processes[id].rank, trace_.processes[id].pid);
    };
    for (const ProcessId id : ids_by<ProcessId>(trace_.processes.size(), order_of)) {
      const Process& process = trace_.processes[id];
      for (const Counter& counter : trace_.counters) {
        if (counter.process == id)
          timeline_.counters.push_back({std::string(trace_.strings[counter.name]),
                                        static_cast<uint32_t>(timeline_.groups.size()),
                                        counter.samples});
      }
      timeline_.groups.push_back({process_name(process), group_ids_.take(process.pid), id});
      for (const auto& [tid, thread] : threads[id])
        add_rows(thread_rows_[thread], thread_title(trace_, thread), thread);
      for (const auto& [gpu_id, on_gpu] : streams[id]) {
        const bool has_work = std::ranges::any_of(on_gpu, [&](const auto& entry) {
          return stream_rows_[entry.second].contains(kSharedRow);
        });
        timeline_.groups.push_back({gpu_name(gpu_id) + ": " + process_name(process),
                                    (has_work ? group_ids_ : added_ids_).take(), id, gpu_id});
        for (const auto& [number, stream] : on_gpu) add_stream(stream);
        for (auto [each, end] = switched.equal_range({id, gpu_id}); each != end; ++each)
          add_context(*each->second);
      }
      add_queues(id, streams[id].size() == 1);
    }
  }

  /// They join the group of the process's GPU, if it has just one.
  void add_queues(ProcessId id, bool has_one_gpu) {
    auto* queues = find_value(queue_rows_, id);
    if (queues == nullptr) return;
    if (!has_one_gpu)
      timeline_.groups.push_back({"Graphics: " + process_name(trace_.processes[id]),
                                  added_ids_.take(), id, kNone<GpuId>, true});
    for (auto& [queue, rows] : *queues)
      add_rows(rows,
               fmt::format("{} {}", queue.first ? "OpenGL context" : "Vulkan queue", queue.second),
               kNone<ThreadId>);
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
    for (const Counter& metric : trace_.gpu_metrics) {
      const std::string_view name = trace_.strings[metric.name];
      // The row of power shows the same, and more smoothly.
      if (name == name_of(Metric::kEnergy) || name == name_of(Metric::kSamplePeriod)) continue;
      timeline_.counters.push_back({std::string(name), group_of(metric.gpu), metric.samples});
    }
    for (analysis::MemoryUse& use : analysis::measure_memory(analysis_))
      timeline_.counters.push_back({fmt::format("{} Memory Allocated [bytes]", label(use.kind)),
                                    group_of(use.gpu), std::move(use.level)});
  }

  std::string gpu_name(GpuId id) const {
    const Gpu& gpu = trace_.gpus[id];
    return fmt::format("GPU {}{}{}", gpu.number, gpu.name.empty() ? "" : " ", gpu.name);
  }

  /// When the program's own contexts were off the GPU, and when those of others were on it.
  static const std::vector<analysis::SwitchSpan>& shown_of(const analysis::ContextTurns& context) {
    return context.is_traced ? context.absences : context.turns;
  }

  void add_context(const analysis::ContextTurns& context) {
    Rows rows;
    RowBuilder& row = rows[kOwnRows + number_of(kGpuSwitch)];
    for (const auto& [time, first_row] : shown_of(context))
      row.push_back({time, first_row, 0, static_cast<uint32_t>(number_of(kGpuSwitch))}, 0);
    for (PackedInts* list : {&row.starts, &row.durations, &row.indexes, &row.places}) list->seal();
    add_rows(rows,
             fmt::format("Switched {}: {}", context.is_traced ? "out" : "in", context.context),
             kNone<ThreadId>);
  }

  void add_stream(StreamId id) {
    const Stream& stream = trace_.streams[id];
    std::string name =
        stream.number == kNotApplicable ? "Context" : fmt::format("Stream {}", stream.number);
    if (stream.name != StringId{}) name += fmt::format(" {}", trace_.strings[stream.name]);
    add_rows(stream_rows_[id], name, kNone<ThreadId>);
  }

  const Analysis& analysis_;
  const Trace& trace_ = analysis_.trace();
  const Interval shown_ = trace_.event_span();
  IdVector<ThreadId, Rows> thread_rows_ = IdVector<ThreadId, Rows>(trace_.threads.size());
  IdVector<StreamId, Rows> stream_rows_ = IdVector<StreamId, Rows>(trace_.streams.size());
  /// By whether it is OpenGL's, and its number.
  std::map<ProcessId, std::map<std::pair<bool, uint32_t>, Rows>> queue_rows_;
  UniqueIds track_ids_{2 * kFirstMadeUp};
  UniqueIds added_ids_{3 * kFirstMadeUp};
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

StringId label_of(const Trace& trace, const Slice& slice) {
  const Kind& kind = slice.kind();
  const size_t text = kind.shape == Shape::kQueueWork ? kind.find("textId") : Kind::kNoField;
  return id_at<StringId>(text != Kind::kNoField ? trace.table(kind).get(text, slice.index) : 0);
}

StringId slice_name(const Trace& trace, const Slice& slice) {
  if (const StringId label = label_of(trace, slice); label != StringId{}) return label;
  if (&slice.kind() == &kRange) return trace.ranges[id_at<RangeId>(slice.index)].name;
  if (slice.is_op()) return trace.ops[id_at<OpId>(slice.index)].name;
  if (slice.is(kContextSwitch)) return trace.thread_spans[slice.index].name;
  if (slice.is_library_call()) return trace.library_calls[slice.index].name;
  size_t openacc_row = slice.index;
  for (const Kind* kind : kOpenAccKinds) {
    if (slice.is(*kind)) return trace.openacc[openacc_row].name;
    openacc_row += trace.table(*kind).size();
  }
  return trace.tables[slice.source].get<StringId>(Role::kString, slice.index);
}

}  // namespace gpuprof::output
