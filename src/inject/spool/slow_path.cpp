#include "inject/spool/slow_path.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <utility>

#include "inject/spool/race_detector.h"

extern "C" [[gnu::visibility("hidden")]] void gpuprof_call_on_stack(void* argument,
                                                                    void (*body)(void*), void* top);

#if defined(__x86_64__)
#define GPUPROF_SWITCH_AND_CALL  \
  "push %rbp\n"                  \
  ".cfi_adjust_cfa_offset 8\n"   \
  ".cfi_rel_offset %rbp, 0\n"    \
  "mov %rsp, %rbp\n"             \
  ".cfi_def_cfa_register %rbp\n" \
  "mov %rdx, %rsp\n"             \
  "call *%rsi\n"                 \
  "leave\n"                      \
  ".cfi_def_cfa %rsp, 8\n"       \
  "ret\n"
#elif defined(__aarch64__)
#define GPUPROF_SWITCH_AND_CALL \
  "stp x29, x30, [sp, -16]!\n"  \
  ".cfi_adjust_cfa_offset 16\n" \
  ".cfi_rel_offset x29, 0\n"    \
  ".cfi_rel_offset x30, 8\n"    \
  "mov x29, sp\n"               \
  ".cfi_def_cfa_register x29\n" \
  "mov sp, x2\n"                \
  "blr x1\n"                    \
  "mov sp, x29\n"               \
  "ldp x29, x30, [sp], 16\n"    \
  ".cfi_def_cfa sp, 0\n"        \
  ".cfi_restore x29\n"          \
  ".cfi_restore x30\n"          \
  "ret\n"
#else
#error "Add this processor's way to switch stacks"
#endif

// Not makecontext(), whose context alone takes a kilobyte of the stack that we are sparing.
__asm__(
    ".pushsection .text\n"
    ".balign 16\n"
    ".globl gpuprof_call_on_stack\n"
    ".hidden gpuprof_call_on_stack\n"
    ".type gpuprof_call_on_stack, %function\n"
    "gpuprof_call_on_stack:\n"
    ".cfi_startproc\n" GPUPROF_SWITCH_AND_CALL
    ".cfi_endproc\n"
    ".size gpuprof_call_on_stack, . - gpuprof_call_on_stack\n"
    ".popsection\n");

namespace gpuprof::spool {
namespace {

constexpr size_t kStackSize = size_t{128} << 10;

std::array<std::atomic<char*>, 4> spare_stacks;

/// Null if there is no memory.
char* take_stack() {
  for (std::atomic<char*>& spare : spare_stacks) {
    if (char* stack = spare.exchange(nullptr)) return stack;
  }
  void* stack = mmap(nullptr, kStackSize, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  return stack != MAP_FAILED ? static_cast<char*>(stack) : nullptr;
}

void return_stack(char* stack) {
  for (std::atomic<char*>& spare : spare_stacks) {
    if (char* none = nullptr; spare.compare_exchange_strong(none, stack)) return;
  }
  munmap(stack, kStackSize);
}

constexpr uint64_t signal_bit(int signal) { return uint64_t{1} << (signal - 1); }

}  // namespace

ErrnoAndCancelGuard::ErrnoAndCancelGuard() : errno_(errno) {
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
}

ErrnoAndCancelGuard::~ErrnoAndCancelGuard() {
  pthread_setcancelstate(cancel_state_, nullptr);
  errno = errno_;
}

uint64_t block_signals() {
  // A blocked fault kills the process, and setuid() waits for every thread to take glibc's signal.
  static constexpr uint64_t kBlocked =
      ~(signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGILL) | signal_bit(SIGFPE) |
        signal_bit(SIGTRAP) | signal_bit(SIGSYS) | signal_bit(__SIGRTMIN) |
        signal_bit(__SIGRTMIN + 1));
  uint64_t before = 0;
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, &kBlocked, &before, sizeof before);
  return before;
}

void restore_signals(uint64_t mask) {
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, sizeof mask);
}

void run_slow_path(void (*body)(void*), void* argument) noexcept {
  const SignalsBlocked blocked;
  const ErrnoAndCancelGuard guard;
  const HiddenFromRaceDetector hidden;
  HookedThread* thread = hooked_thread != nullptr ? hooked_thread() : nullptr;
  const bool was_in_slow_path = thread != nullptr && std::exchange(thread->is_in_slow_path, true);
  if (char* stack = was_in_slow_path ? nullptr : take_stack()) {
    gpuprof_call_on_stack(argument, body, stack + kStackSize);
    return_stack(stack);
  } else {
    body(argument);
  }
  if (thread != nullptr) thread->is_in_slow_path = was_in_slow_path;
}

}  // namespace gpuprof::spool
