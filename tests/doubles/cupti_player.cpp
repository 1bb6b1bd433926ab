// Plays a CUDA program from a script on stdin. A line is a command and its KEY=VALUE fields,
// between tabs. Times count from the start; "now" is the present, and tid "self" the calling
// thread.

#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtCuda.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bit>
#include <csignal>
#include <cstring>
#include <functional>
#include <iostream>
#include <map>
#include <mutex>
#include <set>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "cupti_double.h"

namespace {

using cupti_double::emit;

uint64_t origin = 0;

struct Line {
  std::string command;
  std::map<std::string, std::string> fields;

  std::string text(const std::string& key) const {
    return fields.contains(key) ? fields.at(key) : "";
  }
  uint64_t operator[](const std::string& key) const {
    return std::strtoull(text(key).c_str(), nullptr, 10);
  }

  uint64_t time(const std::string& key) const {
    if (!fields.contains(key)) return 0;
    return text(key) == "now" ? cupti_double::now() : origin + (*this)[key];
  }

  /// Shared between records and never freed, as CUPTI's names are.
  const char* name() const {
    static std::mutex mutex;
    static auto* const kNames = new std::set<std::string>;
    const std::lock_guard lock(mutex);
    return fields.contains("name") ? kNames->insert(text("name")).first->c_str() : nullptr;
  }
};

template <class Activity>
Activity timed(CUpti_ActivityKind kind, const Line& line) {
  Activity record{};
  record.kind = kind;
  record.start = line.time("start");
  record.end = line.time("end");
  record.correlationId = line["id"];
  if constexpr (requires { record.deviceId; }) record.deviceId = line["device"];
  if constexpr (requires { record.graphNodeId; }) record.graphNodeId = line["node"];
  if constexpr (requires { record.graphId; }) record.graphId = line["graph"];
  if constexpr (requires { record.bytes; }) record.bytes = line["bytes"];
  if constexpr (requires { record.streamId; }) {
    record.contextId = line["context"];
    record.streamId = line["stream"];
  }
  if constexpr (requires { record.copyKind; }) {
    record.copyKind = line["kind"];
    record.srcKind = line["source"];
    record.dstKind = line["destination"];
  }
  return record;
}

CUpti_CallbackDomain domain_of(const std::string& call) {
  return call.starts_with("cuda") ? CUPTI_CB_DOMAIN_RUNTIME_API : CUPTI_CB_DOMAIN_DRIVER_API;
}

void play_call(const Line& line) {
  const std::string name = line.text("name");
  const bool is_runtime = name.starts_with("cuda");
  auto record = timed<CUpti_ActivityAPI>(
      is_runtime ? CUPTI_ACTIVITY_KIND_RUNTIME : CUPTI_ACTIVITY_KIND_DRIVER, line);
  thread_local std::map<std::string, CUpti_CallbackId> ids;
  if (!ids.contains(name)) ids[name] = cupti_double::find_call(domain_of(name), name.c_str());
  record.cbid = ids[name];
  record.processId = getpid();
  record.threadId = line["tid"] != 0 ? line["tid"] : cupti_double::thread_id();
  record.returnValue = line["result"];
  emit(record);
}

void play_kernel(const Line& line) {
  auto record = timed<KernelActivity>(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, line);
  const auto number = [&](const char* key) { return static_cast<int32_t>(line[key]); };
  record.name = line.name();
  record.gridX = number("gx");
  record.gridY = number("gy");
  record.gridZ = number("gz");
  record.blockX = number("bx");
  record.blockY = number("by");
  record.blockZ = number("bz");
  record.registersPerThread = line["registers"];
  record.staticSharedMemory = number("static");
  record.dynamicSharedMemory = number("dynamic");
  for (uint64_t i = 0; i < std::max<uint64_t>(line["repeat"], 1); ++i)
    emit(record, record.end != 0);
}

void play_copy(const Line& line) {
  if (line["kind"] != CUPTI_ACTIVITY_MEMCPY_KIND_PTOP) {
    auto record = timed<CopyActivity>(CUPTI_ACTIVITY_KIND_MEMCPY, line);
    record.runtimeCorrelationId = line["runtime_id"];
    return emit(record);
  }
  auto record = timed<CUpti_ActivityMemcpyPtoP4>(CUPTI_ACTIVITY_KIND_MEMCPY2, line);
  record.srcDeviceId = line["from"];
  record.dstDeviceId = line["to"];
  emit(record);
}

void play_memset(const Line& line) {
  auto record = timed<CUpti_ActivityMemset4>(CUPTI_ACTIVITY_KIND_MEMSET, line);
  record.memoryKind = line["destination"];
  emit(record);
}

void play_sync(const Line& line) {
  auto record = timed<SyncActivity>(CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, line);
  record.type = static_cast<CUpti_ActivitySynchronizationType>(line["type"]);
  emit(record);
}

void play_memory(const Line& line) {
  MemoryActivity record{};
  record.kind = CUPTI_ACTIVITY_KIND_MEMORY2;
  record.memoryOperationType = line.command == "free"
                                   ? CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE
                                   : CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION;
  record.memoryKind = static_cast<CUpti_ActivityMemoryKind>(line["memory"]);
  record.correlationId = line["id"];
  record.address = line["address"];
  record.bytes = line["bytes"];
  record.timestamp = line.time("start");
  record.deviceId = line["device"];
  record.name = line.name();
  emit(record);
}

void play_unified(const Line& line) {
  UnifiedActivity record{};
  record.kind = CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER;
  record.counterKind = static_cast<CUpti_ActivityUnifiedMemoryCounterKind>(line["counter"]);
  record.value = line["value"];
  record.start = line.time("start");
  record.end = line.time("end");
  record.address = line["address"];
  record.srcId = line["from"];
  record.dstId = line["to"];
  record.flags = line["flags"];
  emit(record);
}

void play_device(const Line& line) {
  CUpti_ActivityDevice5 record{};
  record.kind = CUPTI_ACTIVITY_KIND_DEVICE;
  record.id = line["device"];
  record.name = line.name();
  record.numMultiprocessors = line["sms"];
  record.isCudaVisible = line["hidden"] == 0 ? 1 : 0;
  std::memset(record.uuid.bytes, static_cast<int>(line["uuid"]), sizeof record.uuid.bytes);
  emit(record);
}

void play_context(const Line& line) {
  ContextActivity record{};
  record.kind = CUPTI_ACTIVITY_KIND_CONTEXT;
  record.contextId = line["context"];
  record.deviceId = line["device"];
  record.nullStreamId = 7;
  emit(record);
}

void play_stream(const Line& line) {
  emit(CUpti_ActivityStream{CUPTI_ACTIVITY_KIND_STREAM, static_cast<uint32_t>(line["context"]),
                            static_cast<uint32_t>(line["stream"]), 0,
                            CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NON_BLOCKING, 0});
  CUpti_ResourceData resource{};
  resource.context = std::bit_cast<CUcontext>(line["context"]);
  resource.resourceHandle.stream = std::bit_cast<CUstream>(line["stream"]);
  cupti_double::notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_STREAM_CREATED, &resource);
  if (line.name() != nullptr) nvtxNameCuStreamA(resource.resourceHandle.stream, line.name());
}

/// A call that takes `ns`, with its callbacks, around the driver call `inner` if there is one.
[[gnu::noinline]] void make_call(const Line& line) {
  const std::string name = line.text("name");
  const CUpti_CallbackId id = cupti_double::find_call(domain_of(name), name.c_str());
  Line played = line;
  played.fields["start"] = std::to_string(cupti_double::now() - origin);
  uint64_t shared_between_callbacks = 0;
  CUpti_CallbackData data{};
  data.callbackSite = CUPTI_API_ENTER;
  data.correlationId = line["id"];
  data.correlationData = &shared_between_callbacks;
  cupti_double::notify(domain_of(name), id, &data);
  if (line.fields.contains("inner")) {
    make_call(
        {"", {{"name", line.text("inner")}, {"id", line.text("id")}, {"ns", line.text("ns")}}});
  } else {
    std::this_thread::sleep_for(std::chrono::nanoseconds(line["ns"]));
  }
  played.fields["end"] = "now";
  play_call(played);
  data.callbackSite = CUPTI_API_EXIT;
  cupti_double::notify(domain_of(name), id, &data);
}

/// Calls from under `depth` frames of its own.
[[gnu::noinline]] void descend(const Line& line, uint64_t depth) {
  depth > 1 ? descend(line, depth - 1) : make_call(line);
  // Work after the call keeps the frame.
  asm volatile("");
}

void enter_and_leave(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  for (const CUpti_ApiCallbackSite site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
    CUpti_CallbackData data{};
    data.callbackSite = site;
    cupti_double::notify(domain, id, &data);
  }
}

void play_fork(const Line& /*line*/) {
  if (fork() == 0) {
    cupti_double::inject();
    nvtxMarkA("child");
    std::exit(0);
  }
  wait(nullptr);
}

void play(const Line& line) {
  static const std::map<std::string, std::function<void(const Line&)>> kCommands = {
      {"call", play_call},
      {"timed_call", [](const Line& l) { descend(l, l["depth"]); }},
      {"kernel", play_kernel},
      {"copy", play_copy},
      {"memset", play_memset},
      {"sync", play_sync},
      {"allocate", play_memory},
      {"free", play_memory},
      {"unified", play_unified},
      {"device", play_device},
      {"context", play_context},
      {"stream", play_stream},
      {"fork", play_fork},
      {"graph",
       [](const Line& l) {
         emit(timed<CUpti_ActivityGraphTrace2>(CUPTI_ACTIVITY_KIND_GRAPH_TRACE, l));
       }},
      {"retire", [](const Line&) { cupti_double::retire_buffer(); }},
      {"drop", [](const Line& l) { cupti_double::drop(l["count"]); }},
      {"steal", [](const Line&) { cupti_double::steal_buffers(); }},
      {"push", [](const Line& l) { nvtxRangePushA(l.name()); }},
      {"pop", [](const Line&) { nvtxRangePop(); }},
      {"sleep",
       [](const Line& l) { std::this_thread::sleep_for(std::chrono::nanoseconds(l["ns"])); }},
      {"profiler_start",
       [](const Line&) {
         enter_and_leave(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuProfilerStart);
       }},
      {"profiler_stop",
       [](const Line&) {
         enter_and_leave(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuProfilerStop);
       }},
      {"reset",
       [](const Line&) {
         enter_and_leave(CUPTI_CB_DOMAIN_RUNTIME_API,
                         CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020);
       }},
      {"fatal",
       [](const Line&) {
         cupti_double::notify(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, nullptr);
       }},
      {"say", [](const Line&) { std::cout << "here" << std::endl; }},
      {"kill", [](const Line&) { std::raise(SIGKILL); }}};
  kCommands.at(line.command)(line);
}

Line parse(const std::string& text) {
  std::istringstream in(text);
  Line line;
  std::getline(in, line.command, '\t');
  for (std::string field; std::getline(in, field, '\t');)
    line.fields[field.substr(0, field.find('='))] = field.substr(field.find('=') + 1);
  return line;
}

/// Lines with a `lane` wait for "join", and are then played by a thread for each lane.
void play_lanes(const std::map<uint64_t, std::vector<Line>>& lanes) {
  std::vector<std::jthread> threads;
  threads.reserve(lanes.size());
  for (const auto& lane : lanes) {
    threads.emplace_back([&lane] {
      for (const Line& line : lane.second) play(line);
    });
  }
}

}  // namespace

int main() {
  cupti_double::inject();
  origin = cupti_double::now();
  std::map<uint64_t, std::vector<Line>> lanes;
  for (std::string text; std::getline(std::cin, text);) {
    const Line line = parse(text);
    if (line.fields.contains("lane")) {
      lanes[line["lane"]].push_back(line);
    } else if (line.command == "join") {
      play_lanes(lanes);
      lanes.clear();
    } else {
      play(line);
    }
  }
  std::cout << "played\n";
}
