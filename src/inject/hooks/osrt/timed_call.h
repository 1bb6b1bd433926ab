#pragma once

#include <atomic>
#include <cstdint>

#include "inject/runtime/hook_api.h"
#include "inject/spool/os_calls.h"

// Every hooked function takes at most six integers or pointers, and returns one. So a single
// signature forwards them all, variadic ones included, and libc's declarations are not needed.
//
// No lock is held while the real function runs, so it may be cancelled or left by longjmp.

namespace gpuprof::hooks {

using Word = intptr_t;
using RealFunction = Word(Word, ...);

/// What the real function returns, which decides what is recorded as its result.
enum class Returns : uint8_t { kNumber, kPointer };

struct Hook {
  const char* symbol;
  uint32_t number;
  Returns returns;
  std::atomic<RealFunction*> real;
};

/// Looks up the function that the program would have called. Never null.
RealFunction* resolve(Hook& hook);

inline RealFunction* real_of(Hook& hook) {
  RealFunction* known = hook.real.load(std::memory_order_relaxed);
  return known != nullptr ? known : resolve(hook);
}

/// False if gpuprof did not start this process tree, and before this library's constructor.
bool is_recording();

/// Records the call that this thread is in, if any, as ending now.
void end_call_in_progress();

/// For a signal handler that may never return to the hook that it interrupted. Nothing is repaired,
/// since it may return after all.
void drop_longjmp_guards();

/// Calls the real function, and records the call if it is slow. Only syscall() has a use for `g`.
Word call_timed(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Hook& hook,
                const void* caller);

}  // namespace gpuprof::hooks

/// Starts the definition of `symbol`. The body has the arguments `a` to `f`. Hooks are kept in one
/// section, so that all can be resolved at start-up.
#define GPUPROF_HOOK(exported, symbol, number, returns)                                       \
  [[gnu::section("gpuprof_hooks"), gnu::used]] alignas(Hook) constinit Hook hook_of_##symbol{ \
      #symbol, number, Returns::returns, nullptr};                                            \
  extern "C" [[gnu::visibility("default")]] Word hooked_##symbol(                             \
      Word a, Word b, Word c, Word d, Word e, Word f) __asm__(exported);                      \
  Word hooked_##symbol(Word a, [[maybe_unused]] Word b, [[maybe_unused]] Word c,              \
                       [[maybe_unused]] Word d, [[maybe_unused]] Word e, [[maybe_unused]] Word f)

/// For one that is recorded as `name`.
#define GPUPROF_HOOK_AS(exported, symbol, name, returns) \
  GPUPROF_HOOK(exported, symbol, spool::os_call_number(#name), returns)
#define GPUPROF_UNTIMED_HOOK(exported, symbol) GPUPROF_HOOK(exported, symbol, 0, kNumber)

#define GPUPROF_CALL_TIMED(symbol) \
  call_timed(a, b, c, d, e, f, 0, hook_of_##symbol, __builtin_return_address(0))

#define GPUPROF_TIMED_AS(symbol, name, returns) \
  GPUPROF_HOOK_AS(#symbol, symbol, name, returns) { return GPUPROF_CALL_TIMED(symbol); }

#define GPUPROF_TIMED(symbol) GPUPROF_TIMED_AS(symbol, symbol, kNumber)

/// Catches only references to that version. A program built for an older one goes past it, and so
/// does dlsym(), which must not find a function that this glibc lacks.
#define GPUPROF_ALSO_AT(symbol, version) \
  __asm__(".symver gpuprof_hook_" #symbol ", " #symbol "@" version);
#define GPUPROF_TIMED_AT(symbol, name, version)                     \
  GPUPROF_ALSO_AT(symbol, version)                                  \
  GPUPROF_HOOK_AS("gpuprof_hook_" #symbol, symbol, name, kNumber) { \
    return GPUPROF_CALL_TIMED(symbol);                              \
  }
