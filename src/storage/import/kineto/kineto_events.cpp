#include "storage/import/kineto/kineto_events.h"

#include "base/text/text.h"
#include "model/names.h"
#include "storage/import/importer.h"

namespace gpuprof::storage {
namespace {

/// Tools that rewrite a trace may turn 7 into 7.0.
std::optional<int64_t> whole_number(std::string_view text) {
  if (const std::optional<int64_t> plain = parse_integer(text)) return plain;
  const std::optional<int64_t> thousandths = parse_thousandths(text);
  return thousandths ? std::optional(*thousandths / 1000) : std::nullopt;
}

int64_t integer_in(std::string_view text) { return whole_number(text).value_or(0); }
uint32_t u32_in(std::string_view text) { return static_cast<uint32_t>(integer_in(text)); }

Dimensions read_dimensions(JsonCursor& json) {
  Dimensions size{};
  size_t axis = 0;
  json.elements([&] {
    const uint32_t value = u32_in(json.scalar());
    if (axis < size.size()) size.at(axis++) = value;
  });
  return size;
}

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
  });
  return gpu;
}

}  // namespace

KinetoBuilder::KinetoBuilder() {
  trace_.recordings.add({});
  trace_.has_range_table = true;
  recording().format = "PyTorch profiler";
}

[[gnu::flatten]] KinetoBuilder::RawEvent KinetoBuilder::parse(JsonCursor& json) {
  RawEvent event;
  const auto read_argument = [&](std::string_view key) {
    if (key == "grid") return void(event.grid = read_dimensions(json));
    if (key == "block") return void(event.block = read_dimensions(json));
    const std::string_view value = json.scalar();
    if (key == "name") event.argument_name = value;
    if (key == "correlation") event.correlation = value;
    if (key == "device") event.device = value;
    if (key == "context") event.context = value;
    if (key == "stream") event.stream = value;
    if (key == "bytes") event.bytes = value;
    if (key == "registers per thread") event.registers = value;
    if (key == "shared memory") event.shared_bytes = value;
    if (key == "graph id") event.graph = value;
    if (key == "graph node id") event.graph_node = value;
    if (key == "Device Id") event.memory_device = value;
    if (key == "Device Type") event.memory_device_type = value;
    if (key == "Total Allocated") event.memory_allocated = value;
  };
  json.members([&](std::string_view key) {
    if (key == "args") return json.members(read_argument);
    const std::string_view value = json.scalar();
    if (key == "ph") event.phase = value;
    if (key == "cat") event.category = value;
    if (key == "name") event.name = value;
    if (key == "pid") event.pid = value;
    if (key == "tid") event.tid = value;
    if (key == "ts") event.start = value;
    if (key == "dur") event.duration = value;
  });
  return event;
}

// Old files give ids as text, and the oldest as words.
int64_t KinetoBuilder::number_for(std::string_view id) {
  const std::optional<int64_t> number = whole_number(id);
  return number ? *number : index_of(named_ids_.intern(id));
}

ThreadId KinetoBuilder::thread_of(const RawEvent& event) {
  const int64_t pid = number_for(event.pid);
  return ids_.thread(ids_.process(pid, whole_number(event.pid).value_or(-1)),
                     number_for(event.tid));
}

void KinetoBuilder::read_event(JsonCursor& json) {
  const RawEvent event = parse(json);
  ++event_count_;
  if (event.phase == "M") {
    if (event.name == "process_name")
      process_names_[number_for(event.pid)] = intern(event.argument_name);
    if (event.name == "thread_name")
      thread_names_[{number_for(event.pid), number_for(event.tid)}] = intern(event.argument_name);
    return;
  }
  const bool is_memory = event.phase == "i" && event.name == "[memory]";
  if (event.phase != "X" && !is_memory) return;
  const std::optional<int64_t> start = parse_thousandths(event.start);
  const std::optional<int64_t> duration = is_memory ? 0 : parse_thousandths(event.duration);
  const Interval time{Nanos(start.value_or(0)), Nanos(start.value_or(0) + duration.value_or(0))};
  if (!start || !duration || !is_plausible(time)) {
    ++bad_times_;
  } else if (is_memory) {
    add_memory_sample(event, time.start);
  } else {
    add_span(event, time);
  }
}

void KinetoBuilder::add_span(const RawEvent& event, Interval time) {
  const std::string_view kind = event.category;
  if (kind == "cpu_op" || kind == "user_annotation" || kind == "Operator" ||
      event.pid == "CPU functions") {
    const ThreadId thread = thread_of(event);
    const Range range{time,   thread,
                      thread, intern(event.name),
                      {},     static_cast<uint32_t>(trace_.ranges.size() + 1)};
    trace_.table(kRange).add(&range);
  } else if (kind == "cuda_runtime" || kind == "cuda_driver" || kind == "Runtime") {
    Call call{time, static_cast<Correlation>(integer_in(event.correlation)), thread_of(event)};
    call.name = intern(strip_api_version(event.name));
    call.call_class = kind == "cuda_driver" ? CallClass::kDriver : CallClass::kRuntime;
    trace_.table(kCudaCall).add(&call);
  } else if (kind == "kernel" || kind == "Kernel") {
    add_gpu_op(event, time, OpKind::kKernel);
  } else if (kind == "gpu_memcpy" || kind == "Memcpy") {
    add_gpu_op(event, time, OpKind::kCopy);
  } else if (kind == "gpu_memset" || kind == "Memset") {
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

void KinetoBuilder::add_gpu_op(const RawEvent& event, Interval time, OpKind kind) {
  const uint32_t device = u32_in(event.device.empty() ? event.pid : event.device);
  // The owner is settled in finish(), since the file does not say.
  const StreamId stream = ids_.stream({ProcessId{}, ids_.gpu(device), device, u32_in(event.context),
                                       0, u32_in(event.stream.empty() ? event.tid : event.stream)});
  const StreamEvent common{time, static_cast<Correlation>(integer_in(event.correlation)), stream};
  if (kind == OpKind::kKernel) {
    const StringId name = intern(event.name);
    const StringId base = base_names_.get(
        name, [&] { return trace_.strings.intern(kernel_base_name(trace_.strings[name])); });
    Kernel kernel{common, base, name, event.grid, event.block};
    kernel.name = name;
    kernel.registers = u32_in(event.registers);
    kernel.static_shared_bytes = u32_in(event.shared_bytes);
    kernel.graph = u32_in(event.graph);
    kernel.graph_node = static_cast<uint64_t>(integer_in(event.graph_node));
    trace_.add_op(kind, kernel);
    return;
  }
  Transfer transfer = transfer_named(event.name);
  static_cast<StreamEvent&>(transfer) = common;
  transfer.bytes = std::max<int64_t>(integer_in(event.bytes), 0);
  trace_.add_op(kind, transfer);
}

void KinetoBuilder::add_memory_sample(const RawEvent& event, Nanos time) {
  const std::optional<int64_t> allocated = whole_number(event.memory_allocated);
  if (allocated)
    memory_[event.memory_device_type == "0" ? -1 : integer_in(event.memory_device)].push_back(
        {time, static_cast<double>(*allocated)});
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
  if (trace_.processes.empty()) ids_.process(-1, -1);
  const ProcessId owner =
      trace_.calls.empty() ? ProcessId{} : trace_.process_id(trace_.calls[CallId{}].thread);
  for (Stream& stream : trace_.streams) stream.process = owner;
  for (Process& process : trace_.processes) {
    process.name = process_names_[process.pid];
    process.rank = recording().rank;
  }
  for (Thread& thread : trace_.threads)
    thread.name = thread_names_[{trace_.processes[thread.process].pid, thread.tid}];
  for (auto& [device, samples] : memory_) {
    const std::string name =
        device < 0 ? "Host memory allocated" : fmt::format("GPU {} memory allocated", device);
    for (const auto& [time, value] : samples) {
      const CounterSample sample{{time, time}, trace_.strings.intern(name), owner, {}, value};
      trace_.table(kProcessCounter).add(&sample);
    }
  }
  for (const auto& [kind, count] : skipped_) {
    recording().diagnostics.push_back(
        {Severity::kInfo, "not-imported",
         fmt::format("{} of category '{}' not imported", counted(count, "event"), kind), count});
  }
  note_impossible_times(recording(), bad_times_);
  start_at_first_event(trace_, base_time_);
  return std::move(trace_);
}

}  // namespace gpuprof::storage
