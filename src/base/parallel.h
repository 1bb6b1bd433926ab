#pragma once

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

/// A value made by the first thread that asks for it.
template <class T>
class Lazy {
 public:
  template <class Make>
  const T& get(Make make) const {
    const std::lock_guard lock(mutex_);
    if (!value_) value_.emplace(make());
    return *value_;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::optional<T> value_;
};

}  // namespace gpuprof
