#include "inject/cupti/buffer_pool.h"

#include <algorithm>
#include <cstdlib>

namespace gpuprof::collector {

uint8_t* BufferPool::lend() {
  const std::lock_guard lock(mutex_);
  uint8_t* buffer = nullptr;
  if (spare_.empty()) {
    buffer = static_cast<uint8_t*>(std::malloc(kBufferSize));
  } else {
    buffer = spare_.back();
    spare_.pop_back();
  }
  if (buffer != nullptr) loans_[buffer] = ++last_loan_;
  return buffer;
}

bool BufferPool::is_ours(const uint8_t* buffer) {
  const std::lock_guard lock(mutex_);
  return loans_.contains(buffer);
}

void BufferPool::take_back(uint8_t* buffer) {
  constexpr size_t kMostSpares = 32;
  const std::lock_guard lock(mutex_);
  loans_.erase(buffer);
  if (spare_.size() < kMostSpares) {
    spare_.push_back(buffer);
  } else {
    std::free(buffer);
  }
}

uint64_t BufferPool::last_loan() {
  const std::lock_guard lock(mutex_);
  return last_loan_;
}

size_t BufferPool::outstanding(uint64_t loan) {
  const std::lock_guard lock(mutex_);
  return std::count_if(loans_.begin(), loans_.end(), [&](const auto& entry) {
    return entry.second > written_off_ && entry.second <= loan;
  });
}

void BufferPool::write_off(uint64_t loan) {
  const std::lock_guard lock(mutex_);
  written_off_ = loan;
}

}  // namespace gpuprof::collector
