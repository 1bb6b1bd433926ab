// A signal handler that jumps out of a blocking call ends that call, though it never returns.

#include "inject/hooks/osrt/timed_call.h"

// NOLINTBEGIN(bugprone-reserved-identifier)
namespace gpuprof::hooks {

#define GPUPROF_JUMP(symbol)                \
  GPUPROF_UNTIMED_HOOK(#symbol, symbol) {   \
    end_call_in_progress();                 \
    return real_of(hook_of_##symbol)(a, b); \
  }
GPUPROF_JUMP(longjmp)
GPUPROF_JUMP(_longjmp)
GPUPROF_JUMP(siglongjmp)
GPUPROF_JUMP(__longjmp_chk)

// Unlike longjmp, these leave glibc's list of cleanups pointing at the frames that they leave.
#define GPUPROF_SWITCH(symbol)              \
  GPUPROF_UNTIMED_HOOK(#symbol, symbol) {   \
    end_call_in_progress();                 \
    drop_longjmp_guards();                  \
    return real_of(hook_of_##symbol)(a, b); \
  }
GPUPROF_SWITCH(setcontext)
GPUPROF_SWITCH(swapcontext)

}  // namespace gpuprof::hooks
// NOLINTEND(bugprone-reserved-identifier)
