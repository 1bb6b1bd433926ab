#include "driver_double.h"

#include <cuda.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "cupti_double.h"

using driver_double::has_fault;

// NOLINTBEGIN(readability-identifier-naming): cuda.h declares them.
struct CUgraph_st {
  std::vector<std::function<void(CUstream stream, uint64_t node)>> nodes;
};

/// Each runs its work in order, and beside that of the others.
struct CUstream_st {
  uint32_t id = 0;
  uint64_t free_at = 0;
  CUgraph capture = nullptr;
};
// NOLINTEND(readability-identifier-naming)

namespace {

constexpr uint32_t kContextId = 1;
constexpr uint32_t kNullStreamId = 7;

std::atomic<uint32_t> last_correlation = 0;
std::atomic<uint32_t> last_stream = kNullStreamId;
std::atomic<bool> is_capturing = false;
std::atomic<bool> is_capture_invalid = false;
/// Of the outermost call that the thread is in, or zero.
thread_local uint32_t correlation = 0;
thread_local bool has_context = false;

/// Kept for good, as a driver's objects are.
template <class Object>
Object& make_object() {
  static std::mutex mutex;
  static auto* const kObjects = new std::deque<Object>;
  const std::lock_guard lock(mutex);
  return kObjects->emplace_back();
}

void* allocate(size_t bytes) {
  auto& block = make_object<std::vector<uint64_t>>();
  block.resize(bytes / sizeof(uint64_t) + 1);
  return block.data();
}

/// A driver call that needs the thread to have a current context.
template <class Body>
CUresult in_context(const char* name, Body body) {
  return static_cast<CUresult>(driver_double::traced_call(name, [&] {
    if (!has_context) return CUDA_ERROR_INVALID_CONTEXT;
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return CUDA_SUCCESS;
    } else {
      return body();
    }
  }));
}

/// One that a capture in global mode forbids, on any thread.
template <class Body>
CUresult outside_capture(const char* name, Body body) {
  if (!is_capturing) return in_context(name, body);
  is_capture_invalid = true;
  return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

template <class Activity>
void run_on_gpu(Activity record, CUpti_ActivityKind kind, CUstream stream, uint64_t duration) {
  record.kind = kind;
  record.correlationId = correlation;
  record.contextId = kContextId;
  record.streamId = has_fault("one-stream") ? kNullStreamId : stream->id;
  record.start = std::max(stream->free_at, cupti_double::now());
  record.end = stream->free_at = record.start + duration;
  if (has_fault("slow")) record.end = record.start + duration / 2;
  if (has_fault("shift")) {
    record.start -= 50'000'000;
    record.end -= 50'000'000;
  }
  if (!has_fault("lose") || correlation % 50 != 0) cupti_double::emit_gpu_work(record);
}

CUresult copy(const char* call, void* to, const void* from, size_t bytes, CUstream stream,
              CUpti_ActivityMemcpyKind kind) {
  return in_context(call, [&] {
    std::memcpy(to, from, bytes);
    CopyActivity record{};
    record.copyKind = kind;
    record.bytes = bytes;
    run_on_gpu(record, CUPTI_ACTIVITY_KIND_MEMCPY, stream, 5000);
  });
}

void swap_machines() {
  const char* busy = std::getenv("DRIVER_DOUBLE_BUSY_MACHINE");
  const char* machine = std::getenv("NVML_DOUBLE_MACHINE");
  if (busy != nullptr && machine != nullptr)
    renameat2(AT_FDCWD, busy, AT_FDCWD, machine, RENAME_EXCHANGE);
}

void start_driver() {
  if (const char* path = std::getenv("REAL_DRIVER")) {
    void* real = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
    cupti_double::require(real != nullptr, "REAL_DRIVER must name the real library");
    reinterpret_cast<decltype(&cuInit)>(dlsym(real, "cuInit"))(0);
  }
  // As the real driver's does, it has the caller's signal mask, and so can swallow signals.
  std::thread([] {
    for (;;) pause();
  }).detach();
  while (has_fault("hang-in-init")) pause();
  cupti_double::inject();
  DeviceActivity device{};
  device.kind = CUPTI_ACTIVITY_KIND_DEVICE;
  device.name = "Test double";
  device.isCudaVisible = 1;
  // That of GPU 0 in tests/machines.py.
  std::memset(device.uuid.bytes, 1, sizeof device.uuid.bytes);
  cupti_double::emit(device);
  if (has_fault("flush-ends-capture"))
    cupti_double::on_flush([] { is_capture_invalid = is_capturing.load(); });
  if (has_fault("child-dies")) pthread_atfork(nullptr, nullptr, [] { raise(SIGKILL); });
  if (has_fault("fork"))
    pthread_atfork(
        nullptr, [] { cupti_double::set_enabled(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, false); },
        nullptr);
}

void create_context() {
  ContextActivity context{};
  context.kind = CUPTI_ACTIVITY_KIND_CONTEXT;
  context.contextId = kContextId;
  context.nullStreamId = kNullStreamId;
  cupti_double::emit(context);
  cupti_double::create_stream(kContextId, kNullStreamId, CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NULL);
  swap_machines();
  std::atexit(swap_machines);
}

}  // namespace

int driver_double::traced_call(const char* name, const std::function<int()>& body) {
  const bool is_outermost = correlation == 0;
  if (is_outermost) correlation = ++last_correlation;
  const bool is_recorded = is_outermost && !(has_fault("no-runtime-records") &&
                                             std::string_view(name).starts_with("cuda"));
  const uint32_t thread = has_fault("one-thread") ? getpid() : cupti_double::thread_id();
  const int result = cupti_double::api_call(name, correlation, is_recorded ? thread : 0, body);
  if (is_outermost) correlation = 0;
  return result;
}

#undef cuEventElapsedTime

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,readability-named-parameter)
extern "C" {

CUresult cuInit(unsigned) {
  static std::once_flag once;
  std::call_once(once, start_driver);
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ? "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED"
                                                         : nullptr;
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  std::strncpy(name, "Test double", size);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
  static std::once_flag once;
  std::call_once(once, create_context);
  *context = std::bit_cast<CUcontext>(uintptr_t{kContextId});
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  has_context = context != nullptr;
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned) {
  return in_context(__func__, [&] {
    *stream = &make_object<CUstream_st>();
    (*stream)->id = ++last_stream;
    cupti_double::create_stream(kContextId, (*stream)->id,
                                CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NON_BLOCKING);
  });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return outside_capture(__func__, [&] { *module = std::bit_cast<CUmodule>(image); });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  *function = std::bit_cast<CUfunction>(name);
  return std::strstr(std::bit_cast<const char*>(module), name) != nullptr ? CUDA_SUCCESS
                                                                          : CUDA_ERROR_NOT_FOUND;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return outside_capture(__func__, [&] { *address = std::bit_cast<CUdeviceptr>(allocate(bytes)); });
}

CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned) {
  return outside_capture(__func__, [&] { *address = allocate(bytes); });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return copy(__func__, std::bit_cast<void*>(to), from, bytes, stream,
              CUPTI_ACTIVITY_MEMCPY_KIND_HTOD);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy(__func__, to, std::bit_cast<void*>(from), bytes, stream,
              CUPTI_ACTIVITY_MEMCPY_KIND_DTOH);
}

CUresult cuMemsetD8Async(CUdeviceptr, unsigned char, size_t bytes, CUstream stream) {
  return in_context(__func__, [&] {
    MemsetActivity record{};
    record.bytes = bytes;
    run_on_gpu(record, CUPTI_ACTIVITY_KIND_MEMSET, stream, 2000);
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned, unsigned, unsigned threads,
                        unsigned, unsigned, unsigned, CUstream stream, void** arguments, void**) {
  const auto work = [=, argument = *static_cast<uint64_t*>(arguments[0])](CUstream on,
                                                                          uint64_t node) {
    KernelActivity record{};
    record.name = std::bit_cast<const char*>(function);
    record.gridX = static_cast<int32_t>(blocks);
    record.blockX = static_cast<int32_t>(threads);
    record.gridY = record.gridZ = record.blockY = record.blockZ = 1;
    record.graphNodeId = node;
    const bool adds = std::strcmp(record.name, "selftest_add") == 0;
    for (unsigned i = 0; adds && i < blocks * threads; ++i) ++std::bit_cast<uint32_t*>(argument)[i];
    run_on_gpu(record, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, on, adds ? 3000 : argument);
  };
  return in_context(__func__, [&] {
    if (stream->capture == nullptr) {
      work(stream, 0);
    } else if (is_capture_invalid) {
      return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    } else {
      stream->capture->nodes.emplace_back(work);
    }
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  return in_context(__func__, [&] {
    stream->capture = &make_object<CUgraph_st>();
    is_capturing = true;
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return in_context(__func__, [&] {
    *graph = std::exchange(stream->capture, nullptr);
    is_capturing = false;
    return is_capture_invalid.exchange(false) ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
                                              : CUDA_SUCCESS;
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  return in_context(__func__, [&] { *executable = std::bit_cast<CUgraphExec>(graph); });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return in_context(__func__, [&] {
    uint64_t node = 0;
    for (const auto& work : std::bit_cast<CUgraph>(executable)->nodes) work(stream, ++node);
  });
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  return in_context(__func__, [&] { *event = static_cast<CUevent>(allocate(sizeof(uint64_t))); });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return in_context(__func__, [&] {
    *std::bit_cast<uint64_t*>(event) = stream->free_at =
        std::max(stream->free_at, cupti_double::now());
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  *milliseconds =
      static_cast<float>(*std::bit_cast<uint64_t*>(end) - *std::bit_cast<uint64_t*>(start)) / 1e6F;
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  return outside_capture(__func__, [&] {
    while (has_fault("hang")) pause();
    while (cupti_double::now() < stream->free_at) usleep(100);
  });
}

CUresult cuProfilerStart() {
  return has_fault("no-profiler-start") ? CUDA_SUCCESS : in_context(__func__, [] {});
}

CUresult cuProfilerStop() {
  return has_fault("no-profiler-stop") ? CUDA_SUCCESS : in_context(__func__, [] {});
}
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,readability-named-parameter)
