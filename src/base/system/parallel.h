#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <optional>

namespace gpuprof {

/// The cores that this process may use.
size_t core_count();

/// Runs `task(0)` to `task(count - 1)`, started in that order, on all cores. Rethrows the first
/// exception.
void parallel_for(size_t count, const std::function<void(size_t)>& task);

/// The same for many large tasks. Each has one core, however many there are, and to it
/// core_count() is 1.
void one_core_each(size_t count, const std::function<void(size_t)>& task);

/// Lets tasks that run at the same time do their last step one at a time, in order.
class Turns {
 public:
  /// Calls `prepare` at once, and `finish` when the tasks numbered below `task` are done. If one of
  /// them throws, no more finish.
  void take(size_t task, const std::function<void()>& prepare, const std::function<void()>& finish);

 private:
  std::mutex mutex_;
  std::condition_variable has_changed_;
  size_t turn_ = 0;
  bool has_failed_ = false;
};

/// A value made by the first thread that asks for it.
template <class T>
class Lazy {
 public:
  template <class Make>
  const T& get(Make make) const {
    if (is_made_.load(std::memory_order_acquire)) return *value_;
    const std::lock_guard lock(mutex_);
    if (!value_) value_.emplace(make());
    is_made_.store(true, std::memory_order_release);
    return *value_;
  }

 private:
  mutable std::atomic<bool> is_made_ = false;
  mutable std::mutex mutex_;
  mutable std::optional<T> value_;
};

}  // namespace gpuprof
