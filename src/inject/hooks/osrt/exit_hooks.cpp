// These run no exit handlers, and are how Python's forked workers end.

#include "inject/hooks/osrt/timed_call.h"

// NOLINTBEGIN(bugprone-reserved-identifier)
namespace gpuprof::hooks {

#define GPUPROF_EXIT(symbol)                                    \
  GPUPROF_UNTIMED_HOOK(#symbol, symbol) {                       \
    if (is_recording()) collector::gpuprof_flush_before_exit(); \
    return real_of(hook_of_##symbol)(a);                        \
  }
GPUPROF_EXIT(_exit)
GPUPROF_EXIT(_Exit)

}  // namespace gpuprof::hooks
// NOLINTEND(bugprone-reserved-identifier)
