#include "model/merge.h"

#include <algorithm>

#include "model/payload_strings.h"

namespace gpuprof {
namespace {

/// Appends one trace to another, renumbering all that its events refer to.
class Appender {
 public:
  Appender(Trace& whole, Trace& part) : whole_(whole), part_(part) {}

  void append() {
    for (const StringId id : part_.strings.ids())
      strings_.add(whole_.strings.intern(part_.strings[id]));
    const RecordingId recording = whole_.recordings.add(std::move(part_.recordings.front()));
    for (Gpu& gpu : part_.gpus) {
      gpu.recording = recording;
      const auto same = std::find_if(whole_.gpus.begin(), whole_.gpus.end(), [&](const Gpu& known) {
        return !gpu.uuid.empty() && known.uuid == gpu.uuid;
      });
      gpus_.add(same != whole_.gpus.end() ? id_at<GpuId>(same - whole_.gpus.begin())
                                          : whole_.gpus.add(gpu));
    }
    move_all(part_.processes, whole_.processes,
             [&](Process& process) { process.recording = recording; });
    move_all(part_.threads, whole_.threads, [](Thread&) {});
    move_all(part_.streams, whole_.streams, [](Stream&) {});
    append_metrics();
    move_all(part_.counters, whole_.counters, [](Counter&) {});
    append_events();
    append_cpu_events();
    whole_.has_range_table |= part_.has_range_table;
  }

 private:
  template <class Id>
  static void advance(Id& id, size_t by) {
    id = id_at<Id>(index_of(id) + by);
  }

  template <class Items, class Fix>
  void move_all(Items& from, Items& to, Fix fix) {
    for (auto& item : from) {
      if constexpr (requires { item.name; }) item.name = strings_[item.name];
      if constexpr (requires { item.process; }) advance(item.process, first_process_);
      if constexpr (requires { item.thread; }) advance(item.thread, first_thread_);
      if constexpr (requires { item.stream; }) advance(item.stream, first_stream_);
      if constexpr (requires { item.gpu; }) {
        if (item.gpu != kNone<GpuId>) item.gpu = gpus_[item.gpu];
      }
      fix(item);
    }
    to.insert(to.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
    from = Items();
  }

  /// Ranks that share a GPU have each sampled it.
  void append_metrics() {
    std::vector<GpuMetric> metrics;
    move_all(part_.gpu_metrics, metrics, [](GpuMetric&) {});
    for (GpuMetric& metric : metrics) {
      const GpuMetric* known = whole_.find_metric(metric.gpu, whole_.strings[metric.name]);
      if (known == nullptr) {
        whole_.gpu_metrics.push_back(std::move(metric));
        continue;
      }
      auto& samples = whole_.gpu_metrics[known - whole_.gpu_metrics.data()].samples;
      const auto added =
          samples.insert(samples.end(), metric.samples.begin(), metric.samples.end());
      std::inplace_merge(samples.begin(), added, samples.end(),
                         [](const auto& a, const auto& b) { return a.time < b.time; });
    }
  }

  void append_cpu_events() {
    IdVector<FrameId, FrameId> frames;
    for (const FrameId id : part_.stacks.frame_ids()) {
      const Frame& frame = part_.stacks[id];
      frames.add(
          whole_.stacks.add_frame({strings_[frame.function], strings_[frame.module], frame.flags}));
    }
    IdVector<StackId, StackId> stacks;
    const auto renumbered = [&](StackId id) { return id == kNone<StackId> ? id : stacks[id]; };
    for (const StackId id : part_.stacks.ids())
      stacks.add(whole_.stacks.push(renumbered(part_.stacks.caller(id)),
                                    frames[part_.stacks.innermost(id)]));
    const auto fix_stack = [&](auto& event) { event.stack = renumbered(event.stack); };
    move_all(part_.cpu_samples, whole_.cpu_samples, fix_stack);
    move_all(part_.backtraces, whole_.backtraces, fix_stack);
    move_all(part_.thread_spans, whole_.thread_spans, [](ThreadSpan&) {});
  }

  void append_events() {
    move_all(part_.memory_events, whole_.memory_events, [](MemoryEvent&) {});
    move_all(part_.page_faults, whole_.page_faults, [](PageFault&) {});
    move_all(part_.calls, whole_.calls, [](Call&) {});
    move_all(part_.os_calls, whole_.os_calls, [](Call&) {});
    move_all(part_.library_calls, whole_.library_calls, [](LibraryCall&) {});
    move_all(part_.syncs, whole_.syncs, [](Sync&) {});
    std::vector<uint32_t> kernels;
    for (Kernel kernel : part_.kernels.keys()) {
      for (StringId* name : {&kernel.short_name, &kernel.mangled_name}) *name = strings_[*name];
      kernels.push_back(whole_.kernels.insert(kernel));
    }
    move_all(part_.ops, whole_.ops, [&](GpuOp& op) {
      if (op.kind == OpKind::kKernel) op.detail = kernels[op.detail];
      if (op.is_transfer()) op.detail += whole_.transfers.size();
    });
    move_all(part_.transfers, whole_.transfers, [](Transfer&) {});
    uint32_t last_row = 0;
    for (const Range& range : whole_.ranges) last_row = std::max(last_row, range.row);
    const auto fix_range = [&](Range& range) {
      advance(range.end_thread, first_thread_);
      range.domain = strings_[range.domain];
      range.row += last_row;
      if (range.detail != 0) range.detail += whole_.range_details.size();
    };
    move_all(part_.ranges, whole_.ranges, fix_range);
    move_all(part_.marks, whole_.marks, fix_range);
    DenseMap<StringId, StringId> payloads;
    move_all(part_.range_details, whole_.range_details, [&](RangeDetail& detail) {
      detail.category_name = strings_[detail.category_name];
      detail.json = payloads.get(detail.json, [&] { return renumbered_payload(detail.json); });
    });
  }

  StringId renumbered_payload(StringId json) {
    if (!has_string_references(part_.strings[json])) return strings_[json];
    return whole_.strings.intern(
        replace_string_references(part_.strings[json], [this](std::string& out, int64_t id) {
          append_string_reference(out, strings_[id_at<StringId>(id)]);
        }));
  }

  Trace& whole_;
  Trace& part_;
  size_t first_process_ = whole_.processes.size();
  size_t first_thread_ = whole_.threads.size();
  size_t first_stream_ = whole_.streams.size();
  IdVector<StringId, StringId> strings_;
  IdVector<GpuId, GpuId> gpus_;
};

}  // namespace

void shift_times(Trace& trace, Nanos shift) {
  const auto moved = [shift](Nanos time) {
    return std::clamp(time + shift, -kTimeLimit, kTimeLimit);
  };
  const auto move = [&](Interval& time) { time = {moved(time.start), moved(time.end)}; };
  trace.for_each_event_list([&](auto& events) {
    for (auto& event : events) move(event.time);
  });
  for (Counter& counter : trace.counters) {
    for (Counter::Sample& sample : counter.samples) sample.time = moved(sample.time);
  }
  for (GpuMetric& metric : trace.gpu_metrics) {
    for (Counter::Sample& sample : metric.samples) sample.time = moved(sample.time);
  }
  for (Recording& recording : trace.recordings) {
    if (!recording.span.is_nothing()) move(recording.span);
  }
}

Trace merge_traces(std::vector<Trace> traces) {
  if (traces.size() == 1) return std::move(traces.front());
  int64_t earliest = INT64_MAX;
  for (Trace& trace : traces) {
    std::optional<int64_t>& origin = trace.recordings.front().wall_clock_origin;
    if (origin <= 0 || origin > kTimeLimit.count()) origin.reset();
    earliest = std::min(earliest, origin.value_or(INT64_MAX));
  }
  Trace whole;
  for (Trace& trace : traces) {
    Recording& recording = trace.recordings.front();
    if (recording.wall_clock_origin) {
      shift_times(trace, Nanos(*recording.wall_clock_origin - earliest));
      recording.wall_clock_origin = earliest;
    } else {
      recording.diagnostics.push_back(
          {Severity::kWarning, "no-wall-clock",
           recording.path + " has no wall-clock time, so it starts at zero"});
    }
    if (std::none_of(trace.processes.begin(), trace.processes.end(),
                     [](const Process& process) { return process.rank.has_value(); })) {
      for (Process& process : trace.processes) process.rank = &trace - traces.data();
    }
    Appender(whole, trace).append();
    trace = Trace();
  }
  return whole;
}

}  // namespace gpuprof
