#pragma once

// What keeps the collector's rare, slow work from changing the target.

#include <algorithm>
#include <cstdint>

#include "inject/spool/clock.h"

namespace gpuprof::spool {

/// Keeps errno, and puts off thread cancellation.
class ErrnoAndCancelGuard {
 public:
  ErrnoAndCancelGuard();
  ErrnoAndCancelGuard(const ErrnoAndCancelGuard&) = delete;
  ErrnoAndCancelGuard& operator=(const ErrnoAndCancelGuard&) = delete;
  ~ErrnoAndCancelGuard();

 private:
  int errno_;
  int cancel_state_ = 0;
};

/// Blocks all signals but faults and glibc's own two, and returns the mask to restore. It is the
/// kernel's 8 bytes, since a small stack has no room for a sigset_t.
uint64_t block_signals();
void restore_signals(uint64_t mask);

class SignalsBlocked {
 public:
  SignalsBlocked() = default;
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { restore_signals(before_); }

 private:
  uint64_t before_ = block_signals();
};

/// What a thread's OS hooks share with the rest of the collector.
struct HookedThread {
  /// Its events read several clocks, which differ by some nanoseconds. All pass through this, so
  /// that a call cannot seem to start before the range around it.
  Timestamp ordered(Timestamp time) { return latest = std::max(latest, time); }

  Timestamp latest = 0;
  /// Its calls are then ours, even if they come through an allocator or a sanitizer.
  bool is_in_slow_path = false;
};

/// Gives the calling thread's. Null unless the OS hooks are loaded.
inline HookedThread* (*hooked_thread)() = nullptr;

void run_slow_path(void (*body)(void*), void* argument) noexcept;

/// Runs `body` with signals blocked, so that no handler can jump out of it, and on a stack of our
/// own, since that of a signal handler or a fiber may have only a few hundred bytes left. It keeps
/// errno and is no cancellation point. `body` must not throw.
template <class Body>
void run_slow_path(Body body) noexcept {
  run_slow_path([](void* pointer) { (*static_cast<Body*>(pointer))(); }, &body);
}

}  // namespace gpuprof::spool
