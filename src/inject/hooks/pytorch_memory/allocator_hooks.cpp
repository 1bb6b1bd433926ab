// Takes the place of the two functions through which PyTorch's allocators report to its profiler.
// Python loads it with RTLD_GLOBAL before PyTorch, so that the loader binds their calls to it.

#include <dlfcn.h>
#include <pthread.h>

#include "inject/runtime/hook_api.h"
#include "inject/runtime/pytorch_api.h"

#define GPUPROF_IS_PROFILING "_ZN3c1022memoryProfilingEnabledEv"
#define GPUPROF_REPORT_MEMORY "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

namespace gpuprof::hooks {

/// c10::Device
struct TorchDevice {
  enum Type : int8_t { kCpu, kCuda };
  Type type;
  int8_t index;
};

#pragma GCC visibility push(default)
bool is_profiling_memory() __asm__(GPUPROF_IS_PROFILING);
void report_memory(void* address, int64_t bytes, size_t allocated, size_t reserved,
                   TorchDevice device) __asm__(GPUPROF_REPORT_MEMORY);
/// Called once PyTorch is imported and has allocated a tensor on the host.
extern "C" void gpuprof_pytorch_check_memory(bool is_known_version);
#pragma GCC visibility pop

namespace {

const bool kIsAttached = collector::gpuprof_attach();
/// From the start, since PyTorch prints a warning when it frees a block that it did not profile.
std::atomic<bool> records_host = kIsAttached;
std::atomic<bool> has_seen_host = false;

// Null during the import, when no profiler can be running yet.
std::atomic<decltype(&is_profiling_memory)> real_is_profiling = nullptr;
std::atomic<decltype(&report_memory)> real_report = nullptr;

/// The first member of c10::ProfiledCPUMemoryReporter.
pthread_mutex_t* reporter_mutex = nullptr;

/// While profiled, each allocation takes this mutex. If another thread held it at a fork, the
/// child would hang at its first tensor.
bool make_forks_safe(void* c10) {
  const auto reporter =
      reinterpret_cast<pthread_mutex_t* (*)()>(dlsym(c10, "_ZN3c1025profiledCPUMemoryReporterEv"));
  if (reporter == nullptr) return false;
  reporter_mutex = reporter();
  const auto unlock = [] { pthread_mutex_unlock(reporter_mutex); };
  return pthread_atfork([] { pthread_mutex_lock(reporter_mutex); }, unlock, unlock) == 0;
}

}  // namespace

bool is_profiling_memory() {
  const auto real = real_is_profiling.load(std::memory_order_relaxed);
  return records_host.load(std::memory_order_relaxed) || (real != nullptr && real());
}

void report_memory(void* address, int64_t bytes, size_t allocated, size_t reserved,
                   TorchDevice device) {
  const auto number = reinterpret_cast<uint64_t>(address);
  if (device.type == TorchDevice::kCuda && kIsAttached) {
    collector::gpuprof_record_tensor_memory(device.index, number, bytes,
                                            static_cast<int64_t>(allocated),
                                            static_cast<int64_t>(reserved));
  } else if (device.type == TorchDevice::kCpu && records_host.load(std::memory_order_relaxed)) {
    has_seen_host.store(true, std::memory_order_relaxed);
    // The host's allocator reserves nothing. Shared memory claims to, and keeps no total.
    collector::gpuprof_record_tensor_memory(
        -1, number, bytes, reserved == 0 ? static_cast<int64_t>(allocated) : -1, -1);
  }
  if (const auto real = real_report.load(std::memory_order_relaxed))
    real(address, bytes, allocated, reserved, device);
}

void gpuprof_pytorch_check_memory(bool is_known_version) {
  void* c10 = dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD);
  if (c10 != nullptr) {
    real_is_profiling =
        reinterpret_cast<decltype(&is_profiling_memory)>(dlsym(c10, GPUPROF_IS_PROFILING));
    real_report = reinterpret_cast<decltype(&report_memory)>(dlsym(c10, GPUPROF_REPORT_MEMORY));
  }
  if (!kIsAttached) return;
  if (c10 != nullptr && is_known_version && has_seen_host && make_forks_safe(c10)) return;
  records_host = false;
  collector::gpuprof_warn("pytorch-memory",
                          "--pytorch cannot follow this PyTorch's allocator for the host, so those "
                          "tensors' memory is missing, and that on GPUs may be");
}

}  // namespace gpuprof::hooks
