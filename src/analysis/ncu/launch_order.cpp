#include "analysis/ncu/launch_order.h"

#include "base/text/text.h"
#include "events/cuda_calls.h"

namespace gpuprof::analysis {
namespace {

bool may_lack_kernels(const Recording& recording, int64_t pid) {
  return std::ranges::any_of(recording.diagnostics, [pid](const Diagnostic& note) {
    return note.severity == Severity::kLoss && note.pid.value_or(pid) == pid &&
           note.code != "partial-payloads";
  });
}

}  // namespace

LaunchOrder::LaunchOrder(const Trace& trace) : trace_(trace), processes_(trace.processes.size()) {
  DenseMap<StringId, char> stops;
  for (const Call& call : trace.calls) {
    ProcessHistory& process = processes_[trace.process_id(call.thread)];
    if (!process.first_call || call.time.start < process.first_call->time.start)
      process.first_call = call;
    if (stops.get(call.name, [&] {
          return classify_cuda_call(trace.strings[call.name]).has(kStopsProfiler);
        }) != 0)
      process.first_profiler_stop = std::min(process.first_profiler_stop, call.time.start);
  }
  for (const GpuOp& op : trace.ops) {
    ProcessHistory& process = processes_[trace.process_id(op)];
    process.has_kernels |= op.kind == OpKind::kKernel;
    if (op.kind == OpKind::kGraph)
      process.first_whole_graph = std::min(process.first_whole_graph, op.time.start);
  }
}

bool LaunchOrder::shares_recording(ProcessId process) const {
  for (const ProcessId other : trace_.processes.ids()) {
    if (other != process && processes_[other].has_kernels &&
        trace_.processes[other].recording == trace_.processes[process].recording)
      return true;
  }
  return false;
}

void LaunchOrder::check_capture_start(ProcessId process, LaunchPlace& place) const {
  const Recording& recording = trace_.recordings[trace_.processes[process].recording];
  if (recording.is_saved_selection())
    place.doubts.emplace_back("The file holds only a selection from the run.");
  const std::string start = recording.setting("capture_start");
  const bool is_first_window = parse_integer(recording.setting("capture_window")) <= 1;
  if (start == "launch" && is_first_window) return;

  // Other recorders do not say when they started, but a process's first call tells.
  const std::optional<Call>& first = processes_[process].first_call;
  const CudaCallFacts call =
      classify_cuda_call(first && start.empty() ? trace_.strings[first->name] : "");
  if (call.has(kInitializesCuda)) return;
  place.counts_from_profiler_start = start == "cudaProfilerApi" || call.has(kStartsProfiler);
  if (!place.counts_from_profiler_start) {
    place.doubts.emplace_back(
        start.empty() ? "The trace does not show the start of the run, so earlier "
                        "launches may be missing."
                      : "Launches from before the capture window are not in the trace.");
  } else if (start.empty()) {
    place.doubts.emplace_back("The count assumes that this was the first cudaProfilerStart.");
  } else if (!is_first_window) {
    place.doubts.emplace_back("Launches in earlier capture ranges are not in the trace.");
  } else if (shares_recording(process)) {
    place.doubts.emplace_back(
        "The count assumes that this process itself calls cudaProfilerStart.");
  }
}

LaunchPlace LaunchOrder::place_of(const GpuOp& launch, std::span<const OpId> matches) const {
  const ProcessId id = trace_.process_id(launch);
  const Process& process = trace_.processes[id];
  LaunchPlace place;
  bool is_in_other_process = false;
  bool is_on_other_streams = false;
  bool is_counted = false;
  check_capture_start(id, place);
  for (const OpId match : matches) {
    const GpuOp op = trace_.ops[match];
    if (trace_.process_id(op) != id) {
      is_in_other_process |= trace_.processes[trace_.process_id(op)].recording == process.recording;
      continue;
    }
    // It ran in the window, but was launched before ncu starts to count.
    if (place.counts_from_profiler_start &&
        launches_.get([this] { return find_launches(trace_); })[match] == kNone<CallId>)
      continue;
    is_counted |= op.correlation == launch.correlation;
    // Streams run kernels in another order than they were launched. A graph's nodes share an id.
    const bool has_ids = op.correlation != Correlation{} && launch.correlation != Correlation{};
    const bool is_other_call = has_ids && op.correlation != launch.correlation;
    if (is_other_call ? op.correlation < launch.correlation : op.time.start < launch.time.start)
      ++place.earlier_launches;
    is_on_other_streams |= !is_other_call && op.stream != launch.stream;
  }

  const auto doubt = [&place](bool applies, const char* text) {
    if (applies) place.doubts.emplace_back(text);
  };
  place.stops_profiler = processes_[id].first_profiler_stop < launch.time.start;
  doubt(place.counts_from_profiler_start && place.stops_profiler &&
            trace_.recordings[process.recording].setting("capture_range_end") == "none",
        "The program calls cudaProfilerStop before it, which pauses ncu's count.");
  doubt(!is_counted, "This one was launched before cudaProfilerStart.");
  doubt(is_in_other_process, "Other processes launch this kernel too, in no fixed order.");
  doubt(is_on_other_streams,
        "This kernel also runs on other streams, in an order that is not known.");
  doubt(processes_[id].first_whole_graph < launch.time.start,
        "Launches inside CUDA graphs count too, and were not traced; record with "
        "--cuda-graph-trace=node.");
  doubt(may_lack_kernels(trace_.recordings[process.recording], process.pid),
        "Some records were lost.");
  return place;
}

}  // namespace gpuprof::analysis
