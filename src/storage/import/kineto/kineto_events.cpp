#include "storage/import/kineto/kineto_events.h"

#include "base/text/text.h"
#include "model/names/names.h"
#include "storage/import/importer.h"

namespace gpuprof::storage {
namespace {

MemoryKind memory_kind_named(std::string_view name) {
  const auto* found = find_first(kMemoryKindValues, [&](auto& value) { return value[1] == name; });
  return found != nullptr ? id_at<MemoryKind>(found - kMemoryKindValues.data())
                          : MemoryKind::kUnknown;
}

/// From "Memcpy HtoD (Pageable -> Device)" or "Memset (Device)".
Transfer transfer_named(std::string_view name) {
  constexpr std::array kDirections = {"HtoD", "DtoH", "HtoA", "AtoH", "AtoA",
                                      "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"};
  Transfer transfer;
  for (size_t i = 0; i < kDirections.size(); ++i) {
    if (contains(name, kDirections.at(i)))
      transfer.kind = to_copy_kind(static_cast<int64_t>(i) + 1);
  }
  std::string_view kinds = name.substr(name.find('(') + 1);
  kinds = kinds.substr(0, kinds.find(')'));
  constexpr std::string_view kArrow = " -> ";
  if (const size_t arrow = kinds.find(kArrow); arrow != std::string_view::npos) {
    transfer.source = memory_kind_named(kinds.substr(0, arrow));
    kinds.remove_prefix(arrow + kArrow.size());
  }
  transfer.destination = memory_kind_named(kinds);
  return transfer;
}

Gpu read_gpu(JsonCursor& json) {
  Gpu gpu;
  std::string scratch;
  json.members([&](std::string_view key) {
    const std::string_view value = json.scalar();
    if (key == "id") gpu.number = u32_in(value);
    if (key == "name") gpu.name = unescape_json(value, scratch);
    if (key == "totalGlobalMem") gpu.memory_bytes = integer_in(value);
    if (key == "numSms") gpu.sm_count = integer_in(value);
    if (key == "computeMajor") gpu.compute_major = integer_in(value);
    if (key == "computeMinor") gpu.compute_minor = integer_in(value);
    if (key == "warpSize") gpu.properties["threadsPerWarp"] = integer_in(value);
  });
  return gpu;
}

}  // namespace

KinetoBuilder::KinetoBuilder() {
  trace_.recordings.add({});
  trace_.has_range_table = true;
  trace_.parts = kAsStored;
  recording().format = "PyTorch profiler";
}

// Old files give ids as text, and the oldest as words.
int64_t KinetoBuilder::number_for(std::string_view id) {
  const std::optional<int64_t> number = whole_number(id);
  return number ? *number : index_of(named_ids_.intern(id));
}

ThreadId KinetoBuilder::thread_of(const RawEvent& event) {
  // Events come in long runs from one thread.
  if (last_thread_ != kNone<ThreadId> && are_same(event.tid, last_tid_) &&
      are_same(event.pid, last_pid_)) {
    ranks_.note_host_event(trace_.process_id(last_thread_), event.pid, event_count_);
    return last_thread_;
  }
  last_pid_ = event.pid;
  last_tid_ = event.tid;
  const int64_t key = number_for(event.pid);
  // A merging tool may have put a label before the pid.
  const std::string_view digits = event.pid.substr(event.pid.find_last_not_of("0123456789.") + 1);
  const ProcessId process = ids_.process(key, whole_number(digits).value_or(-1));
  if (index_of(process) == process_keys_.size()) process_keys_.add(key);
  ranks_.note_host_event(process, event.pid, event_count_);
  return last_thread_ = ids_.thread(process, number_for(event.tid));
}

void KinetoBuilder::add_metadata(const RawEvent& event) {
  if (event.name == "process_name") {
    process_names_[number_for(event.pid)] = intern(event.argument_name);
    is_from_xla_ |= contains_any(event.argument_name, {"/device:", "/host:"});
  }
  if (event.name == "thread_name")
    thread_names_[{number_for(event.pid), number_for(event.tid)}] = intern(event.argument_name);
}

void KinetoBuilder::read_event(JsonCursor& json) {
  const RawEvent& event = parser_.parse(json);
  ++event_count_;
  if (is_literally(event.phase, "M")) return add_metadata(event);
  const bool is_memory = is_literally(event.phase, "i") && is_literally(event.name, "[memory]");
  const bool is_flow =
      (is_literally(event.phase, "s") || is_literally(event.phase, "f")) &&
      (is_literally(event.category, "fwdbwd") || is_literally(event.category, "forward_backward"));
  if (!is_literally(event.phase, "X") && !is_memory && !is_flow) return;
  const std::optional<int64_t> start = parse_thousandths(event.start);
  const std::optional<int64_t> duration =
      is_literally(event.phase, "X") ? parse_thousandths(event.duration) : 0;
  const Interval time{Nanos(start.value_or(0)), Nanos(start.value_or(0) + duration.value_or(0))};
  if (!start || !duration || !is_plausible(time)) {
    ++bad_times_;
  } else if (is_memory) {
    add_memory_event(event, time.start);
  } else if (is_flow) {
    add_flow_end(flows_, number_for(event.id), is_literally(event.phase, "f"),
                 {time.start, thread_of(event)});
  } else {
    add_span(event, time);
  }
}

void KinetoBuilder::add_range(const RawEvent& event, Interval time) {
  const ThreadId thread = thread_of(event);
  Range range{time,   thread,
              thread, intern(event.name),
              {},     static_cast<uint32_t>(trace_.ranges.size() + 1)};
  range.json = parser_.arguments.payload(trace_.strings);
  trace_.table(kRange).add<kRange>(range);
  if (const std::optional<int64_t> sequence = whole_number(event.sequence); sequence >= 0)
    add_flow_end(sequences_, *sequence, integer_in(event.forward_thread) != 0,
                 {time.start, thread});
}

void KinetoBuilder::add_flow_end(Flows& flows, int64_t id, bool is_end, FlowEnd end) {
  FlowEnd& known = flows[{index_of(trace_.process_id(end.thread)), id}][is_end ? 1 : 0];
  // Operators share a sequence number until one of them makes a node, so the last is the node's.
  const bool takes_later = !is_end && known.time != FlowEnd().time && known.thread == end.thread;
  if (takes_later ? end.time > known.time : end.time < known.time) known = end;
}

void KinetoBuilder::add_flows() {
  const Flows& flows = flows_.size() > 0 ? flows_ : sequences_;
  for (size_t i = 0; i < flows.size(); ++i) {
    const auto& [from, to] = flows.value(i);
    const Flow flow{{from.time, to.time}, from.thread, to.thread};
    // One end may lie outside the recording.
    if (is_plausible(flow.time)) trace_.table(kFlow).add(&flow);
  }
}

void KinetoBuilder::add_span(const RawEvent& event, Interval time) {
  const std::string_view kind = event.category;
  if (is_operator(kind) || is_literally(event.pid, "CPU functions")) {
    add_range(event, time);
  } else if (is_literally(kind, "python_function")) {
    // PyTorch gives pid 0 to threads that ran no operator.
    const bool lacks_pid = is_literally(event.pid, "0") && trace_.processes.size() == 1;
    const ThreadId thread = lacks_pid ? ids_.thread({}, number_for(event.tid)) : thread_of(event);
    const PythonCall call{time, thread, intern(event.name)};
    trace_.table(kPythonCall).add(&call);
  } else if (is_literally(kind, "cuda_sync")) {
    add_sync(event, time);
  } else if (is_literally(kind, "cuda_runtime") || is_literally(kind, "cuda_driver") ||
             is_literally(kind, "Runtime")) {
    Call call{time, static_cast<Correlation>(integer_in(event.correlation)), thread_of(event)};
    call.name = intern(strip_api_version(event.name));
    call.call_class = is_literally(kind, "cuda_driver") ? CallClass::kDriver : CallClass::kRuntime;
    trace_.table(kCudaCall).add<kCudaCall>(call);
  } else if (is_literally(kind, "kernel") || is_literally(kind, "Kernel")) {
    add_gpu_op(event, time, OpKind::kKernel);
  } else if (is_literally(kind, "gpu_memcpy") || is_literally(kind, "Memcpy")) {
    add_gpu_op(event, time, OpKind::kCopy);
  } else if (is_literally(kind, "gpu_memset") || is_literally(kind, "Memset")) {
    add_gpu_op(event, time, OpKind::kMemset);
  } else {
    // The first is the profiler's own span, and gpuprof projects annotations by itself.
    constexpr size_t kMostKinds = 20;
    if (kind != "Trace" && kind != "gpu_user_annotation")
      ++skipped_[std::string(skipped_.size() < kMostKinds ? kind : "other")];
    return;
  }
  is_recognised_ = true;
}

/// The stream's process is settled in finish().
StreamEvent KinetoBuilder::on_stream(const RawEvent& event, Interval time, std::string_view number,
                                     const Kind& kind) {
  ranks_.note_gpu_event(kind, event.pid, event_count_);
  const uint32_t device = u32_in(event.device.empty() ? event.pid : event.device);
  const uint32_t context = u32_in(event.context);
  const StreamId stream = ids_.stream({{}, ids_.gpu(device), device, context, 0, u32_in(number)});
  return {time,   static_cast<Correlation>(integer_in(event.correlation)), stream, {}, device,
          context};
}

void KinetoBuilder::add_sync(const RawEvent& event, Interval time) {
  Sync sync{on_stream(event, time, event.stream.empty() ? event.tid : event.stream, kSync)};
  const bool has_stream = trace_.streams[sync.stream].number != kNotApplicable;
  // The id is missing if the event was recorded before the trace.
  const bool has_event = contains(event.name, "Event");
  sync.type = sync_type(has_stream, has_event);
  sync.name = trace_.strings.intern(kSyncTypes.label(sync.type));
  if (has_event) sync.event = std::max<int64_t>(integer_in(event.waited_event), 0);
  sync.event_sync = std::max<int64_t>(integer_in(event.waited_record), 0);
  trace_.table(kSync).add(&sync);

  const size_t known = recorded_events_.size();
  if (sync.event_sync == 0 ||
      recorded_events_.insert({number_for(event.pid), static_cast<int64_t>(sync.event_sync)}) <
          known)
    return;
  CudaEvent recorded{
      on_stream(event, {}, event.waited_stream, kCudaEvent), {}, sync.event, sync.event_sync};
  recorded.correlation = Correlation{sync.event_sync};
  trace_.table(kCudaEvent).add(&recorded);
}

void KinetoBuilder::add_gpu_op(const RawEvent& event, Interval time, OpKind kind) {
  const StreamEvent common =
      on_stream(event, time, event.stream.empty() ? event.tid : event.stream, kind_of(kind));
  if (kind == OpKind::kKernel) {
    unnamed_kernels_ += event.name.empty() ? 1 : 0;
    const StringId name = intern(event.name.empty() ? "[no name]" : event.name);
    const StringId base = base_names_.get(
        name, [&] { return trace_.strings.intern(kernel_base_name(trace_.strings[name])); });
    Kernel kernel{common, base, name, event.grid, event.block};
    kernel.name = name;
    kernel.registers = u32_in(event.registers);
    kernel.static_shared_bytes = u32_in(event.shared_bytes);
    kernel.graph = u32_in(event.graph);
    kernel.graph_node = static_cast<uint64_t>(integer_in(event.graph_node));
    trace_.add_op(kind, kernel);
    if (event.collective.empty()) return;
    CollectiveDetails details{
        on_stream(event, time, event.stream.empty() ? event.tid : event.stream, kCollectiveDetails),
        parser_.arguments.payload(trace_.strings)};
    details.name = intern(event.collective);
    trace_.table(kCollectiveDetails).add(&details);
    return;
  }
  Transfer transfer = transfers_.get(transfer_names_.intern(event.name),
                                     [&] { return transfer_named(event.name); });
  static_cast<StreamEvent&>(transfer) = common;
  transfer.bytes = std::max<int64_t>(integer_in(event.bytes), 0);
  trace_.add_op(kind, transfer);
}

void KinetoBuilder::add_memory_event(const RawEvent& event, Nanos time) {
  TensorMemory memory{{time, time}, thread_of(event)};
  memory.process = trace_.process_id(memory.thread);
  if (event.memory_device_type != "0")
    memory.device = static_cast<int32_t>(integer_in(event.memory_device));
  if (memory.device >= 0) memory.gpu = ids_.gpu(memory.device);
  memory.address = integer_in(event.memory_address);
  memory.bytes = integer_in(event.memory_bytes);
  memory.allocated = whole_number(event.memory_allocated).value_or(-1);
  memory.reserved = whole_number(event.memory_reserved).value_or(-1);
  trace_.table(kTensorMemory).add(&memory);
  if (memory.allocated < 0) return;
  const StringId name = memory_counters_.get(memory.device, [&] {
    return trace_.strings.intern(memory.device < 0
                                     ? "Host memory allocated"
                                     : fmt::format("GPU {} memory allocated", memory.device));
  });
  const CounterSample sample{
      {time, time}, name, memory.process, {}, static_cast<double>(memory.allocated)};
  trace_.table(kProcessCounter).add(&sample);
}

void KinetoBuilder::read_top_level_member(std::string_view key, JsonCursor& json) {
  if (key == "deviceProperties") {
    std::vector<Gpu> gpus;
    json.elements([&] { gpus.push_back(read_gpu(json)); });
    for (const Gpu& gpu : gpus) trace_.gpus[ids_.gpu(gpu.number)] = gpu;
  } else if (key == "distributedInfo") {
    json.members([&](std::string_view member) {
      const std::string_view value = json.scalar();
      if (member == "rank") recording().rank = whole_number(value);
      if (member == "world_size") recording().environment["WORLD_SIZE"] = value;
    });
  } else {
    const std::string_view value = unescape_json(json.scalar(), scratch_);
    if (key == "baseTimeNanoseconds") base_time_ = integer_in(value);
    if (key == "host_name") recording().host = value;
    if (key == "cupti_version" || key == "cuda_runtime_version" || key == "cuda_driver_version")
      recording().settings[std::string(key)] = value;
  }
  is_recognised_ |= key == "schemaVersion";
}

Trace KinetoBuilder::finish() && {
  add_flows();
  for (const ProcessId id : process_keys_.ids())
    trace_.processes[id].name = process_names_[process_keys_[id]];
  for (Thread& thread : trace_.threads)
    thread.name = thread_names_[{process_keys_[thread.process], thread.tid}];
  ranks_.settle(trace_, ids_);
  for (const auto& [kind, count] : skipped_) {
    recording().diagnostics.push_back(
        {Severity::kInfo, "not-imported",
         fmt::format("{} of category '{}' not imported", counted(count, "event"), kind), count});
  }
  note_impossible_times(recording(), bad_times_);
  note_fault(recording(), "unresolved-names", unnamed_kernels_, trace_.kernels.size(),
             counted(unnamed_kernels_, "kernel") + " with no name");
  finish_import(trace_, base_time_);
  return std::move(trace_);
}

}  // namespace gpuprof::storage
