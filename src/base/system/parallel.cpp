#include "base/system/parallel.h"

#include <sched.h>

#include <algorithm>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace gpuprof {

namespace {

thread_local bool has_one_core = false;

void run_on_threads(size_t threads, size_t count, const std::function<void(size_t)>& task) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  std::exception_ptr failure;
  const auto work = [&] {
    try {
      for (size_t index = next++; index < count; index = next++) task(index);
    } catch (...) {
      next = count;
      const std::lock_guard lock(mutex);
      if (!failure) failure = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> helpers;
    try {
      while (helpers.size() + 1 < std::min(count, threads)) helpers.emplace_back(work);
    } catch (const std::system_error&) {
      // At the thread limit: those that did start do all the work.
    }
    work();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

size_t core_count() {
  if (has_one_core) return 1;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1U, std::thread::hardware_concurrency());
}

void parallel_for(size_t count, const std::function<void(size_t)>& task) {
  // Beyond this, memory bandwidth is the limit, and login nodes are shared.
  constexpr size_t kMaxThreads = 16;
  run_on_threads(std::min(core_count(), kMaxThreads), count, task);
}

void one_core_each(size_t count, const std::function<void(size_t)>& task) {
  run_on_threads(core_count(), count, [&](size_t index) {
    struct Restorer {
      bool before = std::exchange(has_one_core, true);
      ~Restorer() { has_one_core = before; }
    } const restorer;
    task(index);
  });
}

void Turns::take(size_t task, const std::function<void()>& prepare,
                 const std::function<void()>& finish) try {
  prepare();
  std::unique_lock lock(mutex_);
  has_changed_.wait(lock, [&] { return turn_ == task || has_failed_; });
  if (has_failed_) return;
  lock.unlock();
  finish();
  lock.lock();
  ++turn_;
  has_changed_.notify_all();
} catch (...) {
  const std::lock_guard lock(mutex_);
  has_failed_ = true;
  has_changed_.notify_all();
  throw;
}

}  // namespace gpuprof
