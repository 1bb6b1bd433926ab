#include "cupti_double.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace {

struct Buffer {
  uint8_t* data = nullptr;
  size_t size = 0;
  size_t used = 0;
  bool has_unfinished = false;
};

struct State {
  /// Held around buffer requests, as CUPTI's own lock is.
  std::mutex mutex;
  pid_t owner = 0;
  CUpti_CallbackFunc subscriber = nullptr;
  CUpti_TimestampCallbackFunc clock = nullptr;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  bool uses_system_thread_ids = false;
  bool has_driver_started = false;
  std::set<CUpti_ActivityUnifiedMemoryCounterKind> unified_counters;
  std::set<CUpti_ActivityKind> kinds;
  std::set<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> callbacks;
  std::set<std::pair<CUpti_ActivityKind, CUpti_CallbackId>> muted;
  std::map<pthread_t, Buffer> filling;
  std::vector<Buffer> full;
  size_t dropped = 0;
};

State& state() {
  static auto* const kState = new State;
  return *kState;
}

thread_local bool is_in_buffer_callback = false;

void require(bool condition, const char* rule) {
  if (condition) return;
  std::fprintf(stderr, "CUPTI misuse: %s\n", rule);
  std::abort();
}

template <class Function>
Function* real(const char* name) {
  static void* const kLibrary = dlopen(std::getenv("REAL_CUPTI"), RTLD_LAZY | RTLD_LOCAL);
  require(kLibrary != nullptr, "REAL_CUPTI must name the real library");
  return reinterpret_cast<Function*>(dlsym(kLibrary, name));
}

CUptiResult planned_result(const std::string& function) {
  const char* plan = std::getenv("CUPTI_DOUBLE_FAIL");
  const char* entry = plan != nullptr ? std::strstr(plan, (function + "=").c_str()) : nullptr;
  return static_cast<CUptiResult>(entry != nullptr ? std::atoi(entry + function.size() + 1) : 0);
}

/// Checks what holds for every call that changes something, and makes the change unless it is to
/// fail.
template <class Change>
CUptiResult configure(const char* function, Change change) {
  require(state().subscriber != nullptr, "subscribe first, and touch nothing if that fails");
  require(state().owner == getpid(), "a forked child must not use inherited CUPTI");
  require(!is_in_buffer_callback, "no calls from within a buffer callback");
  const CUptiResult result = planned_result(function);
  const std::lock_guard lock(state().mutex);
  if (result == CUPTI_SUCCESS) change(state());
  return result;
}

[[maybe_unused]] CUptiResult mute(CUpti_ActivityKind kind, CUpti_CallbackId id, uint8_t enable) {
  return configure("cuptiActivityEnableApi", [&](State& s) {
    require(s.kinds.contains(kind) && enable == 0, "mute calls after their kind is enabled");
    s.muted.emplace(kind, id);
  });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

CUptiResult cuptiGetVersion(uint32_t* version) {
  return real<decltype(cuptiGetVersion)>(__func__)(version);
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** text) {
  return real<decltype(cuptiGetResultString)>(__func__)(result, text);
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
  return real<decltype(cuptiGetCallbackName)>(__func__)(domain, id, name);
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t size, CUpti_Activity** record) {
  static auto* const kReal = real<decltype(cuptiActivityGetNextRecord)>(__func__);
  return kReal(buffer, size, record);
}

CUptiResult cuptiGetTimestamp(uint64_t* timestamp) {
  *timestamp = cupti_double::now();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetContextId(CUcontext context, uint32_t* id) {
  *id = reinterpret_cast<uintptr_t>(context);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext /*context*/, CUstream stream, uint8_t /*per_thread*/,
                               uint32_t* id) {
  *id = reinterpret_cast<uintptr_t>(stream);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                           void* /*user*/) {
  if (state().subscriber != nullptr) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  if (const CUptiResult result = planned_result(__func__); result != CUPTI_SUCCESS) return result;
  state().subscriber = callback;
  state().owner = getpid();
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(&state());
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t /*enable*/, CUpti_SubscriberHandle /*handle*/,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  return configure(__func__, [&](State& s) { s.callbacks.emplace(domain, id); });
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type) {
  return configure(__func__, [&](State& s) {
    require(s.kinds.empty(), "set the thread id type before enabling kinds");
    s.uses_system_thread_ids = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
  });
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  return configure(__func__, [&](State& s) {
    require(s.kinds.empty(), "register the clock before enabling kinds");
    s.clock = clock;
  });
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  return configure(__func__, [&](State& s) {
    s.request = request;
    s.complete = complete;
  });
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  return configure(__func__, [&](State& s) {
    require(s.request != nullptr, "register buffer callbacks before enabling kinds");
    require(kind != CUPTI_ACTIVITY_KIND_KERNEL, "KIND_KERNEL serialises kernels");
    require(kind != CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER || !s.unified_counters.empty(),
            "configure unified memory before enabling it");
    s.kinds.insert(kind);
  });
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(
    CUpti_ActivityUnifiedMemoryCounterConfig* config, uint32_t count) {
  return configure(__func__, [&](State& s) {
    require(s.has_driver_started, "configure unified memory after the driver has started");
    for (uint32_t i = 0; i < count; ++i) s.unified_counters.insert(config[i].kind);
  });
}

#if CUPTI_API_VERSION >= 24
CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, uint8_t enable) {
  return mute(CUPTI_ACTIVITY_KIND_RUNTIME, id, enable);
}
CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId id, uint8_t enable) {
  return mute(CUPTI_ACTIVITY_KIND_DRIVER, id, enable);
}
#endif

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, uint32_t /*stream*/,
                                              size_t* dropped) {
  return configure(__func__, [&](State& s) { *dropped = std::exchange(s.dropped, 0); });
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
  std::vector<Buffer> ready;
  const CUptiResult result = configure(__func__, [&](State& s) {
    for (const auto& [thread, buffer] : std::exchange(s.filling, {})) s.full.push_back(buffer);
    for (const Buffer& buffer : std::exchange(s.full, {})) {
      (buffer.has_unfinished && (flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) == 0 ? s.full : ready)
          .push_back(buffer);
    }
  });
  // Newest first, since no order is promised.
  is_in_buffer_callback = true;
  std::for_each(ready.rbegin(), ready.rend(), [](const Buffer& buffer) {
    state().complete(nullptr, 0, buffer.data, buffer.size, buffer.used);
  });
  is_in_buffer_callback = false;
  return result;
}
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

namespace cupti_double {

uint64_t now() {
  if (state().clock != nullptr) return state().clock();
  timespec time{};
  clock_gettime(CLOCK_REALTIME, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

uint32_t thread_id() {
  return state().uses_system_thread_ids ? gettid() : static_cast<uint32_t>(pthread_self());
}

bool is_enabled(CUpti_ActivityKind kind) {
  const std::lock_guard lock(state().mutex);
  return state().kinds.contains(kind);
}

CUpti_CallbackId find_call(CUpti_CallbackDomain domain, const char* name) {
  for (CUpti_CallbackId id = 1; id < 2048; ++id) {
    const char* known = nullptr;
    if (cuptiGetCallbackName(domain, id, &known) == CUPTI_SUCCESS && known != nullptr &&
        std::strcmp(known, name) == 0)
      return id;
  }
  return 0;
}

void emit_bytes(const void* record, size_t size, bool is_finished) {
  State& s = state();
  const std::lock_guard lock(s.mutex);
  const auto* call = static_cast<const CUpti_ActivityAPI*>(record);
  if (!s.kinds.contains(call->kind) || s.muted.contains({call->kind, call->cbid})) return;
  if (call->kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER &&
      !s.unified_counters.contains(static_cast<const UnifiedActivity*>(record)->counterKind))
    return;
  Buffer& buffer = s.filling[pthread_self()];
  if (buffer.data != nullptr && buffer.used + size > buffer.size)
    s.full.push_back(std::exchange(buffer, {}));
  if (buffer.data == nullptr) {
    size_t most_records = 1;
    is_in_buffer_callback = true;
    s.request(&buffer.data, &buffer.size, &most_records);
    is_in_buffer_callback = false;
    require(buffer.data != nullptr && most_records == 0,
            "always hand out a buffer, with no record limit");
    require(reinterpret_cast<uintptr_t>(buffer.data) % 8 == 0, "buffers are aligned to 8 bytes");
    std::memset(buffer.data, 0, buffer.size);
  }
  std::memcpy(buffer.data + buffer.used, record, size);
  buffer.used += size;
  buffer.has_unfinished |= !is_finished;
}

void retire_buffer() {
  const std::lock_guard lock(state().mutex);
  if (const auto node = state().filling.extract(pthread_self()))
    state().full.push_back(node.mapped());
}

void drop(size_t count) {
  const std::lock_guard lock(state().mutex);
  state().dropped += count;
}

void steal_buffers() {
  const std::lock_guard lock(state().mutex);
  state().filling.clear();
  state().full.clear();
}

void notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  std::unique_lock lock(state().mutex);
  if (!state().callbacks.contains({domain, id})) return;
  lock.unlock();
  state().subscriber(nullptr, domain, id, data);
}

void inject() {
  const char* path = std::getenv("CUDA_INJECTION64_PATH");
  void* library = path != nullptr ? dlopen(path, RTLD_NOW) : nullptr;
  if (library == nullptr) return;
  require(reinterpret_cast<int (*)()>(dlsym(library, "InitializeInjection"))() == 1,
          "InitializeInjection must return 1");
  state().has_driver_started = true;
  if (state().owner == getpid())
    notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, nullptr);
}

}  // namespace cupti_double

/// A whole CUDA program in one call, for ctypes.
extern "C" void cupti_double_synchronize() {
  using namespace cupti_double;
  inject();
  CUpti_ActivityAPI record{};
  record.kind = CUPTI_ACTIVITY_KIND_DRIVER;
  record.cbid = CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize;
  record.threadId = thread_id();
  record.start = now();
  uint64_t shared_between_callbacks = 0;
  CUpti_CallbackData data{};
  data.correlationId = record.correlationId = 1;
  data.correlationData = &shared_between_callbacks;
  for (const CUpti_ApiCallbackSite site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
    data.callbackSite = site;
    notify(CUPTI_CB_DOMAIN_DRIVER_API, record.cbid, &data);
  }
  record.end = now();
  emit(record);
}
