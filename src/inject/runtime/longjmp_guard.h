#pragma once

#include <pthread.h>

// glibc still exports these, though <pthread.h> no longer declares them.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void _pthread_cleanup_push(_pthread_cleanup_buffer* buffer, void (*routine)(void*),
                                      void* argument) noexcept;
extern "C" void _pthread_cleanup_pop(_pthread_cleanup_buffer* buffer, int execute) noexcept;
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace gpuprof::collector {

/// Has glibc call `repair` if a signal handler leaves this frame by longjmp, as programs do to
/// time out. glibc releases its own locks that way. A later hook could not tell such a frame from
/// one that a handler has only interrupted.
class LongjmpGuard {
 public:
  LongjmpGuard() = default;
  LongjmpGuard(const LongjmpGuard&) = delete;
  LongjmpGuard& operator=(const LongjmpGuard&) = delete;

  void arm(void (*repair)(void*), void* argument) {
    _pthread_cleanup_push(&buffer_, repair, argument);
  }
  void disarm() { _pthread_cleanup_pop(&buffer_, 0); }

 private:
  _pthread_cleanup_buffer buffer_;
};

}  // namespace gpuprof::collector
