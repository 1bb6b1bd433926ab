#include "base/text/units.h"

#include <array>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <optional>

#include "base/error.h"
#include "base/text/text.h"

namespace gpuprof {
namespace {

struct Suffix {
  std::string_view text;
  double factor;
};

std::string scaled(double value, std::initializer_list<Suffix> units) {
  const Suffix* unit = units.begin();
  while (unit + 1 != units.end() && std::abs(value) >= 0.9995 * (unit + 1)->factor) ++unit;
  const double shown = value / unit->factor;
  const double size = std::abs(shown);
  std::string out;
  append_decimal(out, shown, unit == units.begin() || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2);
  return fmt::format("{} {}", out, unit->text);
}

std::optional<int64_t> parse_quantity(std::string_view text, std::initializer_list<Suffix> units) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc()) return std::nullopt;
  const std::string suffix = to_lower(trim(text.substr(end - text.data())));
  for (const Suffix& unit : units) {
    const double value = number * unit.factor;
    if (unit.text == suffix && value >= 0 && value < 4e18) return std::llround(value);
  }
  return std::nullopt;
}

}  // namespace

std::string format_time(int64_t nanoseconds, tm* (*convert)(const time_t*, tm*),
                        const char* pattern) {
  const time_t seconds = nanoseconds / 1'000'000'000;
  tm parts{};
  convert(&seconds, &parts);
  std::array<char, 64> text{};
  return {text.data(), strftime(text.data(), text.size(), pattern, &parts)};
}

void append_integer(std::string& out, int64_t value) {
  std::array<char, 24> digits;
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr - digits.data());
}

void append_decimal(std::string& out, double value, int places) {
  constexpr std::array<int64_t, 7> kPowers = {1, 10, 100, 1000, 10'000, 100'000, 1'000'000};
  const int64_t scale = kPowers.at(places);
  const double magnitude = std::abs(value) * static_cast<double>(scale);
  if (!(magnitude < 9e18)) {
    out += fmt::format("{:.{}f}", value, places);
    return;
  }
  const int64_t steps = std::llround(magnitude);
  if (value < 0 && steps != 0) out += '-';
  append_integer(out, steps / scale);
  if (places == 0) return;
  // The leading 1 keeps the fraction's zeros, and then becomes the point.
  const size_t point = out.size();
  append_integer(out, scale + steps % scale);
  out[point] = '.';
}

std::string with_separators(int64_t value) {
  std::string out = std::to_string(value);
  const size_t first_digit = value < 0 ? 1 : 0;
  for (size_t at = out.size(); at > first_digit + 3;) out.insert(at -= 3, 1, ',');
  return out;
}

std::string counted(uint64_t count, std::string_view noun, std::string_view plural) {
  const std::string many = plural.empty() ? fmt::format("{}s", noun) : std::string(plural);
  return fmt::format("{} {}", with_separators(static_cast<int64_t>(count)),
                     count == 1 ? noun : many);
}

std::string human_duration(double nanoseconds) {
  return scaled(nanoseconds, {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}});
}

std::string human_bytes(double bytes) {
  return scaled(bytes, {{"B", 1}, {"kB", 1e3}, {"MB", 1e6}, {"GB", 1e9}, {"TB", 1e12}});
}

Nanos parse_duration(std::string_view text, Nanos bare_unit) {
  const auto bare = static_cast<double>(bare_unit.count());
  const auto value = parse_quantity(text, {{"", bare},
                                           {"ns", 1},
                                           {"us", 1e3},
                                           {"ms", 1e6},
                                           {"s", 1e9},
                                           {"m", 60e9},
                                           {"min", 60e9},
                                           {"h", 3600e9}});
  if (!value) fail("'{}' is not a duration; write it like 1.5s, 250ms or 2m", text);
  return Nanos(*value);
}

uint64_t parse_size(std::string_view text) {
  constexpr double kK = 1024;
  constexpr double kM = kK * kK;
  constexpr double kG = kM * kK;
  const std::initializer_list<Suffix> units = {{"", 1},     {"b", 1},   {"k", kK},  {"kb", kK},
                                               {"kib", kK}, {"m", kM},  {"mb", kM}, {"mib", kM},
                                               {"g", kG},   {"gb", kG}, {"gib", kG}};
  const auto value = parse_quantity(text, units);
  if (!value) fail("'{}' is not a size; write it like 64M or 1G", text);
  return *value;
}

}  // namespace gpuprof
