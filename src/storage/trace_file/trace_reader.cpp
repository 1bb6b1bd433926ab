#include "storage/trace_file/trace_reader.h"

#include <algorithm>

#include "base/error.h"
#include "base/parallel.h"
#include "model/identities.h"
#include "model/names.h"
#include "storage/sqlite/table_scan.h"
#include "storage/trace_file/cpu_tables.h"
#include "storage/trace_file/device_tables.h"
#include "storage/trace_file/event_tables.h"
#include "storage/trace_file/library_tables.h"
#include "storage/trace_file/read_metadata.h"
#include "storage/trace_file/stored_identities.h"

namespace gpuprof::storage {
namespace {

class TraceReader {
 public:
  TraceReader(const SqliteFile& file, Parts parts, Trace& trace)
      : file_(file), parts_(parts), trace_(trace) {}

  void read() {
    trace_.has_range_table = file_.has_table("NVTX_EVENTS");
    read_own_processes();
    read_gpus();
    read_events();
    if ((parts_ & kLibraryCalls) != 0) read_library_calls(file_, strings_, identities_, trace_);
    if ((parts_ & kRangeDetails) != 0) read_counters();
    if ((parts_ & kMetrics) != 0) read_gpu_metrics(file_, identities_, trace_);
    if ((parts_ & kMemory) != 0) read_memory_tables(file_, identities_, trace_);
    read_process_names();
    read_thread_names();
    read_stream_names();
    end_open_ranges();
  }

 private:
  ProcessId process(GlobalId id) { return identities_.process_of(id); }

  std::optional<ProcessId> find_process(GlobalId id) const {
    return identities_.find_process(static_cast<int64_t>(process_part(id)));
  }

  Thread* find_thread(GlobalId id) {
    const auto owner = find_process(id);
    const auto thread = owner ? identities_.find_thread(*owner, tid_of(id)) : std::nullopt;
    return thread ? &trace_.threads[*thread] : nullptr;
  }

  void read_events() {
    TableScope ranges;
    TableScope ops;
    TableScope calls;
    TableScope os_calls;
    TableScope samples;
    TableScope backtraces;
    TableScope spans;
    std::vector<std::function<void()>> tasks;
    const auto read_if = [&](Parts wanted, std::function<void()> task) {
      if ((parts_ & wanted) != 0) tasks.push_back(std::move(task));
    };
    read_if(kRanges,
            [&] { nvtx_thread_names_ = read_ranges(file_, parts_, strings_, ranges, trace_); });
    read_if(kGpuOps | kSyncs, [&] { read_gpu_ops(file_, parts_, strings_, ops, trace_); });
    read_if(kCalls, [&] {
      read_calls(file_, "CUPTI_ACTIVITY_KIND_RUNTIME", strings_, calls, trace_.calls);
    });
    read_if(kOsCalls, [&] { read_calls(file_, "OSRT_API", strings_, os_calls, trace_.os_calls); });
    read_if(kCpuSamples | kBacktraces, [&] {
      if ((parts_ & kCpuSamples) != 0) read_cpu_samples(file_, strings_, samples, trace_);
      if ((parts_ & kBacktraces) != 0) read_backtraces(file_, strings_, backtraces, trace_);
    });
    read_if(kThreadStates, [&] {
      trace_.thread_spans = read_thread_spans(file_, trace_.recordings.front().span.end, spans);
    });
    parallel_for(tasks.size(), [&](size_t task) { tasks[task](); });

    adopt_calls(calls, trace_.calls);
    adopt_calls(os_calls, trace_.os_calls);
    adopt_ranges(ranges);
    adopt_ops(ops);
    adopt_calls(backtraces, trace_.backtraces);
    adopt_events(samples, trace_.cpu_samples);
    adopt_events(spans, trace_.thread_spans);
    for (ThreadSpan& span : trace_.thread_spans)
      span.name = trace_.strings.intern(label(span.state));
    note_impossible_times(trace_.recordings.front(), ranges.bad_rows + ops.bad_rows +
                                                         calls.bad_rows + os_calls.bad_rows +
                                                         samples.bad_rows + spans.bad_rows);
  }

  IdVector<ThreadId, ThreadId> adopt_threads(const TableScope& scope) {
    IdVector<ThreadId, ThreadId> threads;
    for (const GlobalId id : scope.threads.keys()) threads.add(identities_.thread_of(id));
    return threads;
  }

  template <class Events>
  void adopt_events(const TableScope& scope, Events& events) {
    const auto threads = adopt_threads(scope);
    for (auto& event : events) event.thread = threads[event.thread];
  }

  template <class Calls>
  void adopt_calls(const TableScope& scope, Calls& calls) {
    const auto threads = adopt_threads(scope);
    DenseMap<StringId, StringId> plain_names;
    for (Call& call : calls) {
      call.thread = threads[call.thread];
      call.name = plain_names.get(call.name, [&] {
        return trace_.strings.intern(strip_api_version(trace_.strings[call.name]));
      });
    }
  }

  void adopt_ranges(const TableScope& scope) {
    const auto threads = adopt_threads(scope);
    for (std::vector<Range>* events :
         {static_cast<std::vector<Range>*>(&trace_.ranges), &trace_.marks}) {
      for (Range& range : *events) {
        range.thread = threads[range.thread];
        range.end_thread = threads[range.end_thread];
      }
    }
  }

  void adopt_ops(const TableScope& scope) {
    IdVector<StreamId, StreamId> streams;
    for (const StreamKey& key : scope.streams.keys()) {
      // A wait whose device is unknown must not make up a GPU.
      const bool is_unknown = key.device == UINT32_MAX && !trace_.gpus.empty();
      streams.add(identities_.stream(
          {process(key.process), is_unknown ? GpuId{} : identities_.gpu_of(key.process, key.device),
           key.device, key.context, key.green_context, key.number}));
    }
    for (Sync& sync : trace_.syncs) sync.stream = streams[sync.stream];
    std::array<StringId, kCopyKindCount> copy_names{};
    for (int kind = 0; kind < kCopyKindCount; ++kind)
      copy_names.at(kind) = trace_.strings.intern(copy_operation_name(to_copy_kind(kind)));
    const StringId memset_name = trace_.strings.intern(kMemsetOperationName);
    const StringId graph_name = trace_.strings.intern(kGraphOperationName);
    for (GpuOp& op : trace_.ops) {
      op.stream = streams[op.stream];
      if (op.kind == OpKind::kCopy)
        op.name = copy_names.at(static_cast<size_t>(trace_.transfers[op.detail].kind));
      if (op.kind == OpKind::kMemset) op.name = memset_name;
      if (op.kind == OpKind::kGraph) op.name = graph_name;
    }
  }

  void read_gpus() {
    // Exports from before 2021 keep the CUDA properties in a table of their own.
    for (const bool is_old : {true, false}) {
      TableScan scan(file_, is_old ? "TARGET_INFO_CUDA_GPU" : "TARGET_INFO_GPU");
      const Field id = scan[is_old ? "deviceId" : "id"];
      const Field name = scan["name"];
      const Field uuid = scan["uuid"];
      const Field memory = scan[is_old ? "globalMemorySize" : "totalMemory"];
      const Field sm_count = scan[is_old ? "numMultiprocessors" : "smCount"];
      const Field major = scan[is_old ? "computeCapabilityMajor" : "computeMajor"];
      const Field minor = scan[is_old ? "computeCapabilityMinor" : "computeMinor"];
      while (scan.next()) {
        Gpu& gpu = trace_.gpus[identities_.gpu(id.u32())];
        if (!name.is_null()) gpu.name = name.text();
        if (!uuid.is_null()) gpu.uuid = uuid.text();
        gpu.memory_bytes = memory.integer(gpu.memory_bytes);
        gpu.sm_count = sm_count.integer(gpu.sm_count);
        gpu.compute_major = major.integer(gpu.compute_major);
        gpu.compute_minor = minor.integer(gpu.compute_minor);
      }
    }
    // nsys keys its table by pid, which can repeat; ours is keyed by process.
    for (const bool is_ours : {false, true}) {
      TableScan scan(file_, is_ours ? "GPUPROF_DEVICES" : "TARGET_INFO_CUDA_DEVICE");
      const Field owner = scan[is_ours ? "globalPid" : "pid"];
      const Field device = scan[is_ours ? "deviceId" : "cudaId"];
      const Field gpu = scan["gpuId"];
      while (scan.next())
        identities_.map_device(GlobalId{owner.integer()}, device.u32(), gpu.u32(device.u32()));
    }
  }

  // nsys lists every process on the machine, so only those with events are taken from its tables.
  void read_own_processes() {
    TableScan scan(file_, "GPUPROF_PROCESSES");
    const Field id = scan["globalPid"];
    const Field rank = scan["rank"];
    while (scan.next()) trace_.processes[process(GlobalId{id.integer()})].rank = rank.optional();
  }

  void read_process_names() {
    TableScan scan(file_, "PROCESSES");
    const Field id = scan["globalPid"];
    const Field name = scan["name"];
    while (scan.next()) {
      if (const auto found = find_process(GlobalId{id.integer()}))
        trace_.processes[*found].name = trace_.strings.intern(name.text());
    }
    TableScan ranks(file_, "MPI_RANKS");
    const Field thread = ranks["globalTid"];
    const Field rank = ranks["rank"];
    while (ranks.next()) {
      if (const auto found = find_process(GlobalId{thread.integer()}))
        trace_.processes[*found].rank = rank.optional();
    }
    for (Process& each : trace_.processes) {
      if (!each.rank) each.rank = trace_.recordings.front().rank;
    }
  }

  void read_thread_names() {
    TableScan scan(file_, "ThreadNames");
    const Field id = scan["globalTid"];
    const Field name = scan["nameId"];
    const Field priority = scan["priority"];
    while (scan.next()) {
      Thread* thread = find_thread(GlobalId{id.integer()});
      if (thread == nullptr) continue;
      thread->name = strings_[name.integer()];
      thread->priority = priority.optional();
    }
    for (const auto& [owner, text] : nvtx_thread_names_) {
      if (Thread* thread = find_thread(owner)) thread->name = text;
    }
  }

  void read_stream_names() {
    TableScan scan(file_, "TARGET_INFO_NVTX_CUDA_STREAM");
    const Field name = scan["name"];
    const Field pid = scan["processId"];
    const Field context = scan["contextId"];
    const Field number = scan["streamId"];
    std::map<std::array<int64_t, 3>, StringId> names;
    while (scan.next())
      names[{pid.integer(), context.integer(), number.integer()}] =
          trace_.strings.intern(name.text());
    for (Stream& stream : trace_.streams) {
      stream.name = names[{trace_.processes[stream.process].pid, stream.context, stream.number}];
    }
  }

  void read_counters() {
    TableScan scan(file_, "GPUPROF_COUNTERS");
    const Field time = scan["timestamp"];
    const Field owner = scan["globalPid"];
    const Field name = scan["nameId"];
    const Field value = scan["value"];
    std::map<std::pair<ProcessId, StringId>, std::vector<Counter::Sample>> series;
    while (scan.next()) {
      const Nanos at(time.integer());
      if (is_plausible({at, at}))
        series[{process(GlobalId{owner.integer()}), strings_[name.integer()]}].push_back(
            {at, value.real()});
    }
    for (auto& [key, samples] : series)
      trace_.counters.push_back({key.first, key.second, std::move(samples)});
  }

  /// As in nsys, a range with no end lasts to the last NVTX event. Ours always have one.
  void end_open_ranges() {
    if (file_.has_table("GPUPROF_META")) return;
    Nanos last = Nanos::min();
    for (const Range& range : trace_.ranges) last = std::max(last, range.time.end);
    for (const Range& mark : trace_.marks) last = std::max(last, mark.time.end);
    for (Range& range : trace_.ranges) {
      if (range.flags == kLeftOpen) range.time.end = last;
    }
  }

  const SqliteFile& file_;
  Parts parts_;
  Trace& trace_;
  StoredIdentities identities_{trace_};
  StringTable strings_{file_, "StringIds", "id", trace_.strings};

  std::map<GlobalId, StringId> nvtx_thread_names_;
};

}  // namespace

bool has_trace_schema(const SqliteFile& file) {
  return file.has_table("StringIds") || file.has_table("NVTX_EVENTS");
}

Trace read_trace(const SqliteFile& file, Parts parts) {
  Trace trace;
  trace.recordings.add(read_recording(file));
  TraceReader(file, parts, trace).read();
  return trace;
}

}  // namespace gpuprof::storage
