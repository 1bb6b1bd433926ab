#pragma once

#include <cstdint>
#include <string>
#include <utility>

namespace gpuprof::output {

/// Whole numbers as varints. Values of a kind go in one column, where they deflate best.
class NumberColumn {
 public:
  void add(uint64_t value) {
    for (; value >= 128; value >>= 7) bytes_ += static_cast<char>(value | 128);
    bytes_ += static_cast<char>(value);
  }

  /// Adds the step from `previous`, with its sign in the lowest bit, and moves `previous` on.
  void add_step(int64_t& previous, int64_t value) {
    const uint64_t step = static_cast<uint64_t>(value) - std::exchange(previous, value);
    add(static_cast<int64_t>(step) < 0 ? ~(step << 1) : step << 1);
  }

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

}  // namespace gpuprof::output
