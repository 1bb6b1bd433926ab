#include "collector/thread_state.h"

#include <pthread.h>

#include <memory>
#include <utility>

namespace gpuprof::collector {
namespace {

thread_local bool is_setting_up = false;
pthread_key_t exit_key;

void on_thread_exit(void* /*unused*/) {
  const std::unique_ptr<ThreadState> state(std::exchange(thread_state, nullptr));
  if (!state || state->process != attachment.per_fork->process) return;
  // A thread often gets its name after its first event.
  shielded([&] { state->process->define_thread_name(current_tid()); });
  state->stream.finish();
}

}  // namespace

// LeakSanitizer, which the target may be built with, misreads a library's thread-local block that
// starts 16 bytes into a page, and crashes. With this alignment, ours cannot.
alignas(32) thread_local constinit ThreadState* thread_state = nullptr;

ThreadState::ThreadState(Process& owner)
    : process(&owner),
      stream(owner.producer(), owner.producer().new_stream(), current_tid()),
      nestings(1) {}

ThreadState* set_up_thread() noexcept {
  if (std::exchange(is_setting_up, true)) return nullptr;
  ThreadState* state = shielded([] {
    // Key destructors run after those of thread_local objects, which may still pop ranges.
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, [] { pthread_key_create(&exit_key, on_thread_exit); });

    auto fresh = std::make_unique<ThreadState>(current_process());
    fresh->process->define_thread_name(current_tid());
    if (const std::unique_ptr<ThreadState> inherited{std::exchange(thread_state, nullptr)}) {
      fresh->nestings = std::move(inherited->nestings);
      for (Nesting& nesting : fresh->nestings) nesting = {nesting.depth, 0, ~uint64_t{0}};
    }
    pthread_setspecific(exit_key, fresh.get());
    return thread_state = fresh.release();
  });
  is_setting_up = false;
  return state;
}

}  // namespace gpuprof::collector
