#include "inject/hooks/pytorch/thread_state.h"

#include <pthread.h>

namespace gpuprof::pytorch {
namespace {

/// A thread_local's destructor would run at exit(), before the last operators.
pthread_key_t thread_key;

}  // namespace

bool prepare_threads() {
  pthread_atfork(nullptr, nullptr, [] {
    if (current_thread != nullptr) current_thread->steps.forget();
  });
  return pthread_key_create(&thread_key, [](void* /*state*/) {
           delete std::exchange(current_thread, nullptr);
         }) == 0;
}

ThreadState& set_up_thread() {
  current_thread = new ThreadState;
  pthread_setspecific(thread_key, current_thread);
  return *current_thread;
}

}  // namespace gpuprof::pytorch
