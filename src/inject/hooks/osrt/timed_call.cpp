#include "inject/hooks/osrt/timed_call.h"

#include <dlfcn.h>
#include <pthread.h>

#include <cerrno>
#include <span>
#include <utility>

#include "inject/runtime/longjmp_guard.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the linker and ASan chose the names.
extern "C" [[gnu::visibility("hidden")]] gpuprof::hooks::Hook __start_gpuprof_hooks[];
extern "C" [[gnu::visibility("hidden")]] gpuprof::hooks::Hook __stop_gpuprof_hooks[];

/// ASan refuses to start behind a preloaded library. ASAN_OPTIONS says this too, for a program
/// with defaults of its own; this is for one whose script replaces that variable.
extern "C" [[gnu::visibility("default")]] const char*
__asan_default_options() {  // NOLINT(readability-identifier-naming)
  return "verify_asan_link_order=0";
}
// NOLINTEND(bugprone-reserved-identifier)

namespace gpuprof::hooks {
namespace {

collector::OsCallSettings settings;
[[gnu::tls_model("initial-exec")]] thread_local constinit collector::OsCallThread this_thread;

Word missing_function(Word /*unused*/, ...) {
  errno = ENOSYS;
  return -1;
}

[[gnu::always_inline]] inline spool::Timestamp now() {
  timespec time;
  settings.clock(CLOCK_MONOTONIC, &time);
  return this_thread.shared.ordered(spool::to_nanoseconds(time) + *settings.clock_offset);
}

bool is_own_code(const void* address) {
  return address >= settings.own_code_start && address < settings.own_code_end;
}

bool is_own_call(const void* caller) {
  return is_own_code(caller) || this_thread.shared.is_in_slow_path;
}

/// Shows the call to gpuprof, unless it is made within another, as by a signal handler. A frame
/// that is not below the other's shows that the other was left by an exception.
[[gnu::always_inline]] inline void set_call_in_progress(const void* frame, uint32_t number,
                                                        spool::Timestamp start) {
  spool::CallInProgress* call = this_thread.in_progress;
  if (call == nullptr || frame < this_thread.outermost_frame) return;
  this_thread.outermost_frame = frame;
  call->name.store(number, std::memory_order_relaxed);
  call->start.store(start, std::memory_order_release);
}

/// Gives the entry that shows the call, or null.
[[gnu::always_inline]] inline spool::CallInProgress* leave_call(const void* frame) {
  if (this_thread.outermost_frame != frame) return nullptr;
  this_thread.outermost_frame = nullptr;
  return this_thread.in_progress;
}

void record(const collector::OsCall& call) {
  // Asynchronous cancellation would tear a record, and could not unwind through the collector.
  int type = 0;
  pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &type);
  collector::gpuprof_record_os_call(&this_thread, &call);
  if (type != PTHREAD_CANCEL_DEFERRED) pthread_setcanceltype(type, nullptr);
}

// Calls from constructors that run before this one are passed on, unrecorded.
[[gnu::constructor]] void start() {
  const int error = errno;
  // Now, since dlsym() must not run in a signal handler.
  for (Hook& hook : std::span(__start_gpuprof_hooks, __stop_gpuprof_hooks)) real_of(hook);
  collector::gpuprof_start_os_calls(&settings, [] { return &this_thread.shared; });
  errno = error;
}

}  // namespace

RealFunction* resolve(Hook& hook) {
  const int error = errno;
  void* next = dlsym(RTLD_NEXT, hook.symbol);
#if defined(__x86_64__)
  // Before glibc 2.36 this finds the oldest version, which for these behaves differently.
  for (const auto& [prefix, version] :
       {std::pair("pthread_cond_", "GLIBC_2.3.2"), std::pair("posix_spawn", "GLIBC_2.15")}) {
    if (std::strstr(hook.symbol, prefix) != nullptr && next != nullptr &&
        next == dlvsym(RTLD_NEXT, hook.symbol, "GLIBC_2.2.5"))
      next = dlvsym(RTLD_NEXT, hook.symbol, version);
  }
#endif
  dlerror();
  errno = error;
  return hook.real = next != nullptr ? reinterpret_cast<RealFunction*>(next) : missing_function;
}

bool is_recording() { return settings.clock != nullptr; }

void end_call_in_progress() {
  if (this_thread.outermost_frame != nullptr) collector::gpuprof_end_abandoned_call(&this_thread);
}

void drop_longjmp_guards() {
  // The list has no getter, but a new entry points at its head.
  _pthread_cleanup_buffer probe;
  _pthread_cleanup_push(
      &probe, [](void* /*unused*/) {}, nullptr);
  _pthread_cleanup_pop(&probe, 0);
  for (_pthread_cleanup_buffer* entry = probe.__prev;
       entry != nullptr && is_own_code(reinterpret_cast<const void*>(entry->__routine));
       entry = entry->__prev)
    _pthread_cleanup_pop(entry, 0);
}

Word call_timed(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Hook& hook,
                const void* caller) {
  RealFunction* real = real_of(hook);
  if (!is_recording() || is_own_call(caller)) return real(a, b, c, d, e, f, g);
  if (this_thread.process == nullptr ||
      this_thread.process != settings.process->load(std::memory_order_relaxed)) [[unlikely]]
    collector::gpuprof_begin_os_thread(&this_thread);
  collector::OsCall call{hook.number, 0, now(), 0};
  set_call_in_progress(&call, call.number, call.start);
  const Word result = real(a, b, c, d, e, f, g);
  call.end = now();
  spool::CallInProgress* shown = leave_call(&call);
  if (call.end - call.start >= settings.threshold && call.start != this_thread.abandoned_start) {
    call.result = static_cast<int32_t>(hook.returns == Returns::kNumber ? result
                                       : result == 0                    ? -1
                                                                        : 0);
    record(call);
  }
  // Not before it is recorded, since another thread may end the process meanwhile.
  if (shown != nullptr) shown->start.store(0, std::memory_order_relaxed);
  return result;
}

}  // namespace gpuprof::hooks
