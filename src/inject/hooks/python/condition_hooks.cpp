// Shows the collector what is done with the condition variables of Python's GIL. This library is
// preloaded before that of the OS calls, so that it can keep waits for the GIL from them.

#include <dlfcn.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <initializer_list>

#include "inject/python/hook_api.h"

namespace gpuprof::hooks {
namespace {

using ConditionFunction = int(void* condition, void* mutex, const void* deadline);

collector::PythonRuntimeSpan runtime;

bool is_os_call_hook(void* function) {
  Dl_info found{};
  return function != nullptr && dladdr(function, &found) != 0 && found.dli_fname != nullptr &&
         std::strstr(found.dli_fname, "libgpuprof_osrt") != nullptr;
}

void* find_in_glibc(const char* symbol) {
  for (const char* name : {"libpthread.so.0", "libc.so.6"}) {
    if (void* library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD)) return dlsym(library, symbol);
  }
  return nullptr;
}

/// The function that the program would have called.
class NextFunction {
 public:
  explicit constexpr NextFunction(const char* symbol) : symbol_(symbol) {}

  ConditionFunction* get() {
    if (next_ == nullptr) [[unlikely]]
      resolve();
    return next_;
  }
  /// The same, but past the hooks of OS calls.
  ConditionFunction* unrecorded() const { return unrecorded_; }

 private:
  void resolve() {
    const int error = errno;
    void* next = dlsym(RTLD_NEXT, symbol_);
    void* unrecorded = is_os_call_hook(next) ? find_in_glibc(symbol_) : next;
#if defined(__x86_64__)
    // Before glibc 2.36 dlsym() finds the oldest version, and it never finds gpuprof's own hook.
    void* current = dlvsym(RTLD_NEXT, symbol_, "GLIBC_2.3.2");
    if (next == dlvsym(RTLD_NEXT, symbol_, "GLIBC_2.2.5"))
      next = unrecorded = find_in_glibc(symbol_);
    if (is_os_call_hook(current)) next = current;
#endif
    dlerror();
    errno = error;
    unrecorded_ = reinterpret_cast<ConditionFunction*>(unrecorded != nullptr ? unrecorded : next);
    next_ = reinterpret_cast<ConditionFunction*>(next);
  }

  const char* symbol_;
  std::atomic<ConditionFunction*> next_ = nullptr;
  std::atomic<ConditionFunction*> unrecorded_ = nullptr;
};

constinit NextFunction next_signal("pthread_cond_signal");
constinit NextFunction next_wait("pthread_cond_wait");
constinit NextFunction next_timed_wait("pthread_cond_timedwait");

int wait_with(NextFunction& next, void* condition, void* mutex, const void* deadline) {
  ConditionFunction* function = next.get();
  if (!runtime.contains(condition)) return function(condition, mutex, deadline);
  if (collector::gpuprof_before_python_wait(condition)) function = next.unrecorded();
  const int result = function(condition, mutex, deadline);
  collector::gpuprof_after_python_wait(condition, result);
  return result;
}

[[gnu::constructor]] void start() {
  const int error = errno;
  // Now, since dlsym() must not run under an allocator's lock.
  for (NextFunction* next : {&next_signal, &next_wait, &next_timed_wait}) next->get();
  collector::gpuprof_find_python(&runtime);
  errno = error;
}

}  // namespace

// On x86-64 there is an older version, with another layout, whose callers must go past.
#if defined(__x86_64__)
#define GPUPROF_CONDITION_HOOK(symbol, ...)                                           \
  __asm__(".symver gpuprof_hook_" #symbol ", " #symbol "@GLIBC_2.3.2");               \
  extern "C" [[gnu::visibility("default")]] int hooked_##symbol(__VA_ARGS__) __asm__( \
      "gpuprof_hook_" #symbol);                                                       \
  int hooked_##symbol(__VA_ARGS__)
#else
#define GPUPROF_CONDITION_HOOK(symbol, ...)                                                    \
  extern "C" [[gnu::visibility("default")]] int hooked_##symbol(__VA_ARGS__) __asm__(#symbol); \
  int hooked_##symbol(__VA_ARGS__)
#endif

GPUPROF_CONDITION_HOOK(pthread_cond_signal, void* condition) {
  const int result = next_signal.get()(condition, nullptr, nullptr);
  if (runtime.contains(condition)) collector::gpuprof_after_python_signal(condition);
  return result;
}

GPUPROF_CONDITION_HOOK(pthread_cond_wait, void* condition, void* mutex) {
  return wait_with(next_wait, condition, mutex, nullptr);
}

GPUPROF_CONDITION_HOOK(pthread_cond_timedwait, void* condition, void* mutex, const void* deadline) {
  return wait_with(next_timed_wait, condition, mutex, deadline);
}

}  // namespace gpuprof::hooks
