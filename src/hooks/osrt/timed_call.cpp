#include "hooks/osrt/timed_call.h"

#include <dlfcn.h>
#include <pthread.h>

#include <cerrno>
#include <cstring>
#include <span>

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

spool::Timestamp now(spool::ClockFunction* clock) {
  timespec time;
  clock(CLOCK_MONOTONIC, &time);
  return spool::to_nanoseconds(time);
}

void record(const collector::OsCall& call) {
  // Asynchronous cancellation would tear a record, and could not unwind through the collector.
  int type = 0;
  pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &type);
  gpuprof_record_os_call(&this_thread, &call);
  if (type != PTHREAD_CANCEL_DEFERRED) pthread_setcanceltype(type, nullptr);
}

// Calls from constructors that run before this one are passed on, unrecorded.
[[gnu::constructor]] void start() {
  const int error = errno;
  // Now, since dlsym() must not run in a signal handler.
  for (Hook& hook : std::span(__start_gpuprof_hooks, __stop_gpuprof_hooks)) real_of(hook);
  gpuprof_start_os_calls(&settings);
  errno = error;
}

}  // namespace

RealFunction* resolve(Hook& hook) {
  const int error = errno;
  void* next = dlsym(RTLD_NEXT, hook.symbol);
#if defined(__x86_64__)
  // Before glibc 2.36 this finds the oldest version, whose condition variables are laid out
  // differently.
  if (std::strstr(hook.symbol, "pthread_cond_") != nullptr && next != nullptr &&
      next == dlvsym(RTLD_NEXT, hook.symbol, "GLIBC_2.2.5"))
    next = dlvsym(RTLD_NEXT, hook.symbol, "GLIBC_2.3.2");
#endif
  dlerror();
  errno = error;
  return hook.real = next != nullptr ? reinterpret_cast<RealFunction*>(next) : missing_function;
}

Word call_timed(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Hook& hook,
                const void* caller) {
  RealFunction* real = real_of(hook);
  spool::ClockFunction* clock = settings.clock;
  if (clock == nullptr) return real(a, b, c, d, e, f, g);
  const spool::Timestamp start = now(clock);
  const Word result = real(a, b, c, d, e, f, g);
  const spool::Timestamp end = now(clock);
  if (end - start >= settings.threshold) {
    const Word shown = hook.returns == Returns::kNumber ? result : result == 0 ? -1 : 0;
    record({hook.number, static_cast<int32_t>(shown), start, end, caller});
  }
  return result;
}

}  // namespace gpuprof::hooks
