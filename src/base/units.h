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

/// "2024-05-01T12:00:00", from nanoseconds since 1970. `convert` is gmtime_r or localtime_r.
std::string iso_time(int64_t nanoseconds, tm* (*convert)(const time_t*, tm*));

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

/// Reads "1.5", "250ms", "2m". `bare_unit` applies when the text has no unit.
Nanos parse_duration(std::string_view text, Nanos bare_unit = std::chrono::seconds(1));

/// Reads "4096", "64K", "256MiB", "1G", in powers of 1024.
uint64_t parse_size(std::string_view text);

}  // namespace gpuprof
