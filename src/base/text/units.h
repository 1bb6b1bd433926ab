#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>
#include <string>
#include <string_view>

namespace gpuprof {

/// A duration, or a moment as the time since the trace began.
using Nanos = std::chrono::nanoseconds;

/// Sums stop at the largest value, however absurd a file's numbers are.
inline int64_t saturating_sum(int64_t a, int64_t b) {
  int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}
inline Nanos saturating_sum(Nanos a, Nanos b) {
  return Nanos(saturating_sum(a.count(), b.count()));
}

template <class T>
void add_to(T& sum, std::type_identity_t<T> more) {
  sum = saturating_sum(sum, more);
}

Nanos total_time(const auto& items, auto time_of) {
  Nanos total{};
  for (const auto& item : items) add_to(total, time_of(item));
  return total;
}

/// Nanoseconds since 1970, by strftime's `pattern`. `convert` is gmtime_r or localtime_r.
std::string format_time(int64_t nanoseconds, tm* (*convert)(const time_t*, tm*),
                        const char* pattern = "%FT%T");

void append_integer(std::string& out, int64_t value);

/// Halves round away from zero, as in nsys and unlike printf.
void append_decimal(std::string& out, double value, int places);

/// 1,234,567
std::string with_separators(int64_t value);

/// "1 kernel", "2,048 kernels"
std::string counted(uint64_t count, std::string_view noun, std::string_view plural = {});

/// "12.3 ms": three significant digits.
std::string human_duration(double nanoseconds);
inline std::string human_duration(Nanos time) {
  return human_duration(static_cast<double>(time.count()));
}

/// "1.50 GB", in powers of 1000.
std::string human_bytes(double bytes);

std::string human_bytes(std::integral auto bytes) {
  return human_bytes(static_cast<double>(bytes));
}

/// Reads "1.5", "250ms", "2m". `bare_unit` applies when the text has no unit.
Nanos parse_duration(std::string_view text, Nanos bare_unit = std::chrono::seconds(1));

/// Reads "4096", "64K", "256MiB", "1G", in powers of 1024.
uint64_t parse_size(std::string_view text);

}  // namespace gpuprof
