#pragma once

#include <cstdint>
#include <optional>
#include <span>

// Estimates of how far a sum of times would move by chance, as standard errors. Each also takes in
// some variation that is not chance, such as a kernel's several sizes, so the least is the best.

namespace gpuprof::analysis {

/// Many things are compared at once, so two would let too many through by chance.
inline constexpr double kErrorsInNoise = 3;

/// The spread of values that are added one at a time.
class Variance {
 public:
  void add(double value) {
    ++count_;
    sum_ += value;
    squares_ += value * value;
  }

  /// The standard error of the sum, with zeros added until there are `count` values.
  std::optional<double> error_of_sum(size_t count = 0) const;

 private:
  size_t count_ = 0;
  double sum_ = 0;
  double squares_ = 0;
};

/// The error of the difference of two sums, from how unevenly their terms changed. It is zero if
/// each term changed by the same factor. Nothing unless the terms pair up.
std::optional<double> paired_error(std::span<const int64_t> base, std::span<const int64_t> next);

std::optional<double> least_error(std::optional<double> a, std::optional<double> b);

}  // namespace gpuprof::analysis
