#include "base/system/parallel.h"

#include <sched.h>

#include <algorithm>
#include <system_error>
#include <thread>
#include <vector>

namespace gpuprof {

size_t core_count() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1U, std::thread::hardware_concurrency());
}

void parallel_for(size_t count, const std::function<void(size_t)>& task) {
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
    // Beyond this, memory bandwidth is the limit, and login nodes are shared.
    constexpr size_t kMaxThreads = 16;
    std::vector<std::jthread> helpers;
    try {
      while (helpers.size() + 1 < std::min({count, core_count(), kMaxThreads}))
        helpers.emplace_back(work);
    } catch (const std::system_error&) {
      // At the thread limit: those that did start do all the work.
    }
    work();
  }
  if (failure) std::rethrow_exception(failure);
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
