#include <dlfcn.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstring>

#include "inject/hooks/osrt/timed_call.h"

// NOLINTBEGIN(bugprone-reserved-identifier,performance-no-int-to-ptr)
namespace gpuprof::hooks {

// Sleeps and signals
GPUPROF_TIMED(sleep)
GPUPROF_TIMED(usleep)
GPUPROF_TIMED(nanosleep)
GPUPROF_TIMED(clock_nanosleep)
GPUPROF_TIMED(pause)
GPUPROF_TIMED(sigsuspend)
GPUPROF_TIMED(sigwait)
GPUPROF_TIMED(sigwaitinfo)
GPUPROF_TIMED(sigtimedwait)

// Polls
GPUPROF_TIMED(poll)
GPUPROF_TIMED(ppoll)
GPUPROF_TIMED(select)
GPUPROF_TIMED(pselect)
GPUPROF_TIMED(epoll_wait)
GPUPROF_TIMED(epoll_pwait)
GPUPROF_TIMED_AS(__poll_chk, poll, kNumber)
GPUPROF_TIMED_AS(__ppoll_chk, ppoll, kNumber)

// Processes
GPUPROF_TIMED(wait)
GPUPROF_TIMED(wait3)
GPUPROF_TIMED(wait4)
GPUPROF_TIMED(waitid)
GPUPROF_TIMED(waitpid)

// Threads
GPUPROF_TIMED(pthread_mutex_timedlock)
GPUPROF_TIMED(pthread_barrier_wait)
GPUPROF_TIMED(pthread_join)
GPUPROF_TIMED(sem_wait)
GPUPROF_TIMED(sem_timedwait)
#if defined(__x86_64__)
GPUPROF_TIMED_AT(pthread_cond_wait, pthread_cond_wait, "GLIBC_2.3.2")
GPUPROF_TIMED_AT(pthread_cond_timedwait, pthread_cond_timedwait, "GLIBC_2.3.2")
#else
GPUPROF_TIMED(pthread_cond_wait)
GPUPROF_TIMED(pthread_cond_timedwait)
#endif
GPUPROF_TIMED_AT(pthread_cond_clockwait, pthread_cond_clockwait, "GLIBC_2.30")
GPUPROF_ALSO_AT(pthread_cond_clockwait, "GLIBC_2.34")
GPUPROF_TIMED_AT(sem_clockwait, sem_clockwait, "GLIBC_2.30")
GPUPROF_ALSO_AT(sem_clockwait, "GLIBC_2.34")

namespace {

using TryLock = int(Word);

bool is_in_glibc(void* function) {
  Dl_info found{};
  return dladdr(function, &found) != 0 && found.dli_fname != nullptr &&
         (std::strstr(found.dli_fname, "/libc.so.6") != nullptr ||
          std::strstr(found.dli_fname, "/libpthread.so.0") != nullptr);
}

/// Null if another library comes between us and glibc. ThreadSanitizer, for one, checks the order
/// of locks only when they are not taken by trying.
TryLock* find_try_lock(Hook& hook, const char* symbol) {
  void* found = dlsym(RTLD_NEXT, symbol);
  return is_in_glibc(found) && is_in_glibc(reinterpret_cast<void*>(real_of(hook)))
             ? reinterpret_cast<TryLock*>(found)
             : nullptr;
}

}  // namespace

// A lock that is free is taken without a look at the clock.
#define GPUPROF_TIMED_IF_HELD(symbol, attempt)                            \
  static TryLock* try_##symbol;                                           \
  GPUPROF_HOOK_AS(#symbol, symbol, symbol, kNumber) {                     \
    const int result = try_##symbol != nullptr ? try_##symbol(a) : EBUSY; \
    return result != EBUSY ? result : GPUPROF_CALL_TIMED(symbol);         \
  }                                                                       \
  [[gnu::constructor]] static void start_##symbol() {                     \
    try_##symbol = find_try_lock(hook_of_##symbol, #attempt);             \
  }
GPUPROF_TIMED_IF_HELD(pthread_mutex_lock, pthread_mutex_trylock)
GPUPROF_TIMED_IF_HELD(pthread_rwlock_rdlock, pthread_rwlock_tryrdlock)
GPUPROF_TIMED_IF_HELD(pthread_rwlock_wrlock, pthread_rwlock_trywrlock)

namespace {

/// Allocators call syscall() as they start, before dlsym() can allocate.
Word raw_system_call(Word number, Word a, Word b, Word c, Word d, Word e, Word f) {
#if defined(__x86_64__)
  register Word fourth __asm__("r10") = d;
  register Word fifth __asm__("r8") = e;
  register Word sixth __asm__("r9") = f;
  Word result = number;
  __asm__ volatile("syscall"
                   : "+a"(result)
                   : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
                   : "rcx", "r11", "memory");
#elif defined(__aarch64__)
  register Word result __asm__("x0") = a;
  register Word second __asm__("x1") = b;
  register Word third __asm__("x2") = c;
  register Word fourth __asm__("x3") = d;
  register Word fifth __asm__("x4") = e;
  register Word sixth __asm__("x5") = f;
  register Word which __asm__("x8") = number;
  __asm__ volatile("svc 0"
                   : "+r"(result)
                   : "r"(second), "r"(third), "r"(fourth), "r"(fifth), "r"(sixth), "r"(which)
                   : "memory");
#else
#error "Add this processor's system call instruction"
#endif
  constexpr Word kLastError = 4095;
  const Word value = result;
  if (value >= 0 || value < -kLastError) return value;
  errno = static_cast<int>(-value);
  return -1;
}

[[gnu::section("gpuprof_hooks"), gnu::used]] alignas(Hook) constinit Hook hook_of_syscall{
    "syscall", spool::os_call_number("futex"), Returns::kNumber, nullptr};

}  // namespace

// std::future, std::atomic::wait, Abseil and Rust wait on futexes through this.
extern "C" [[gnu::visibility("default")]] Word hooked_syscall(Word number, Word a, Word b, Word c,
                                                              Word d, Word e,
                                                              Word f) __asm__("syscall");
Word hooked_syscall(Word number, Word a, Word b, Word c, Word d, Word e, Word f) {
  RealFunction* real = hook_of_syscall.real.load(std::memory_order_relaxed);
  if (real == nullptr) return raw_system_call(number, a, b, c, d, e, f);
  const int operation = static_cast<int>(b) & FUTEX_CMD_MASK;
  if (number != SYS_futex || (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET))
    return real(number, a, b, c, d, e, f);
  return call_timed(number, a, b, c, d, e, f, hook_of_syscall, __builtin_return_address(0));
}

}  // namespace gpuprof::hooks
// NOLINTEND(bugprone-reserved-identifier,performance-no-int-to-ptr)
