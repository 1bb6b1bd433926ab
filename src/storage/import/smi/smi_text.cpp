#include "storage/import/smi/smi_text.h"

#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <ctime>

#include "base/text/text.h"

namespace gpuprof::storage::smi {
namespace {

constexpr std::string_view kNumberCharacters = "0123456789+-.,";
constexpr int64_t kNanosInSecond = 1'000'000'000;

/// Seconds, or thousandths, millionths or billionths of them: only one gives a date near ours.
std::optional<int64_t> parse_epoch(std::string_view text) {
  const std::string_view whole = text.substr(0, text.find_first_of(".,"));
  std::optional<int64_t> time = parse_integer(whole);
  // Other lengths are dates written without separators.
  if (!time || *time < 0 || whole.size() < 10 || whole.size() % 3 != 1) return std::nullopt;
  int64_t unit = 1;
  for (; *time < INT64_MAX / 2000 && unit < kNanosInSecond; unit *= 1000) *time *= 1000;
  for (const char digit : text.substr(std::min(text.size(), whole.size() + 1))) {
    if (!is_digit(digit) || *time > INT64_MAX / 2) return std::nullopt;
    *time += (digit - '0') * (unit /= 10);
  }
  return time;
}

/// Takes what `pattern` matches off the front. Changes nothing if it does not match.
bool take(const char*& text, const char* pattern, tm& parts) {
  tm read = parts;
  const char* rest = strptime(text, pattern, &read);
  if (rest != nullptr) text = rest, parts = read;
  return rest != nullptr;
}

bool take_date(const char*& text, bool is_day_first, tm& parts) {
  for (const char* pattern :
       {"%Y/%m/%d", "%Y-%m-%d", "%Y.%m.%d", "%Y%m%d", is_day_first ? "%d/%m/%Y" : "%m/%d/%Y",
        is_day_first ? "%d/%m/%y" : "%m/%d/%y", is_day_first ? "%d-%m-%Y" : "%m-%d-%Y", "%d.%m.%Y",
        "%d.%m.%y", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%b %d %Y", "%a %d %b %Y",
        "%a, %d %b %Y"}) {
    const char* rest = text;
    if (take(rest, pattern, parts) && !is_digit(*rest) && parts.tm_year >= 70 &&
        parts.tm_year <= 200) {
      text = rest + strspn(rest, "T_, ");
      return true;
    }
  }
  return false;
}

}  // namespace

char separator_of(std::string_view line) {
  constexpr std::string_view kSeparators = ";\t|,";
  // Where there is any other, commas may be decimal.
  for (const char separator : kSeparators) {
    if (split_line(line, separator).size() > 1 && (separator != '\t' || !contains(line, ",\t")))
      return separator;
  }
  return ',';
}

Cells split_line(std::string_view line, char separator) {
  Cells cells(1);
  bool is_quoted = false;
  for (const char letter : line) {
    if (letter == '"') {
      is_quoted = !is_quoted;
    } else if (letter == separator && !is_quoted) {
      cells.emplace_back();
    } else {
      cells.back() += letter;
    }
  }
  for (std::string& cell : cells) cell = std::string(trim(cell));
  return cells;
}

Heading::Heading(std::string_view text) {
  if (text.starts_with('#')) text.remove_prefix(1);
  const size_t bracket = std::min(text.find_first_of("[("), text.size());
  name = to_lower(trim(text.substr(0, bracket)));
  text.remove_prefix(std::min(bracket + 1, text.size()));
  unit = trim(text.substr(0, text.find_first_of("])")));
}

bool is_header(const Cells& cells) {
  return std::ranges::any_of(
             cells,
             [](const std::string& cell) {
               const std::string name = Heading(cell).name;
               const size_t dot = name.find('.');
               // A title may hold the command, but has more than field names in its cells.
               return dot != std::string::npos &&
                      is_one_of(
                          name.substr(0, dot),
                          {"utilization", "memory", "clocks", "power", "temperature", "fan", "pcie",
                           "ecc", "encoder", "clocks_event_reasons", "clocks_throttle_reasons"});
             }) &&
         std::ranges::none_of(cells, [](const std::string& cell) { return contains(cell, "--"); });
}

std::optional<double> Quantity::in(std::string_view wanted) const {
  struct Unit {
    std::string_view name;
    char measures;
    double size;
  };
  static constexpr auto kUnits = std::to_array<Unit>({{"b", 'B', 1},
                                                      {"kib", 'B', 0x1p10},
                                                      {"mib", 'B', 0x1p20},
                                                      {"gib", 'B', 0x1p30},
                                                      {"mb", 'B', 1e6},
                                                      {"gb", 'B', 1e9},
                                                      {"mw", 'W', 1e-3},
                                                      {"w", 'W', 1},
                                                      {"kw", 'W', 1e3},
                                                      {"mhz", 'H', 1},
                                                      {"ghz", 'H', 1e3},
                                                      {"c", 'C', 1},
                                                      {"°c", 'C', 1}});
  if (unit.empty() || wanted.empty() || to_lower(unit) == to_lower(wanted)) return value;
  const Unit* from = find_by(kUnits, &Unit::name, to_lower(unit));
  const Unit* to = find_by(kUnits, &Unit::name, to_lower(wanted));
  if (from == nullptr || to == nullptr || from->measures != to->measures) return std::nullopt;
  return value * from->size / to->size;
}

char decimal_mark_in(std::string_view text, std::string_view column_unit) {
  const std::string_view number = text.substr(0, text.find_first_not_of(kNumberCharacters));
  const size_t mark = number.find_last_of(".,");
  if (mark == std::string_view::npos || number.find(number[mark]) != mark) return 0;
  const bool may_part_thousands = mark + 4 == number.size() && mark > 0 && mark <= 3 &&
                                  number[0] != '0' && column_unit != "%" && !text.ends_with('%');
  return may_part_thousands ? '\0' : number[mark];
}

std::optional<Quantity> parse_quantity(std::string_view text, char decimal_mark) {
  const std::string lower = to_lower(text);
  if (is_one_of(lower, {"active", "enabled", "yes"})) return Quantity{1};
  if (is_one_of(lower, {"not active", "disabled", "no"})) return Quantity{0};
  // A performance state, such as P0.
  if (lower.starts_with('p') && parse_integer(text.substr(1))) text.remove_prefix(1);
  const bool is_hex = lower.starts_with("0x");
  std::string number(
      text.substr(0, is_hex ? text.size() : text.find_first_not_of(kNumberCharacters)));
  const std::string_view unit = trim(text.substr(number.size()));
  const size_t mark = number.find_last_of(".,");
  if (mark != std::string::npos) {
    const bool parts_thousands =
        number[mark] != decimal_mark && mark + 4 == number.size() && decimal_mark_in(text, {}) == 0;
    const std::string last_digits = number.substr(mark + 1);
    const char grouping = parts_thousands == (number[mark] == ',') ? ',' : '.';
    number.resize(mark);
    std::erase(number, grouping);
    number += (parts_thousands ? "" : ".") + last_digits;
  }
  double value = 0;
  const char* end = number.data() + number.size();
  const auto read = std::from_chars(number.data() + (is_hex ? 2 : 0), end, value,
                                    is_hex ? std::chars_format::hex : std::chars_format::fixed);
  const bool is_unit = std::ranges::none_of(unit, is_digit);
  if (read.ec != std::errc() || read.ptr != end || !std::isfinite(value) || !is_unit)
    return std::nullopt;
  return Quantity{value, unit};
}

std::optional<int64_t> parse_time(std::string_view text, bool is_day_first) {
  if (const std::optional<int64_t> epoch = parse_epoch(text)) return epoch;
  std::string whole(text);
  // As `date +%Y%m%d%H%M%S` prints it.
  if (whole.size() == 14 && parse_integer(whole))
    whole.insert(12, ":").insert(10, ":").insert(8, " ");
  const char* rest = whole.c_str();
  tm parts{};
  // As `date` prints it, with the year last.
  const bool has_year = take_date(rest, is_day_first, parts);
  if (!has_year && !take(rest, "%a %b %d ", parts)) return std::nullopt;
  if (!take(rest, "%H:%M", parts)) return std::nullopt;
  take(rest, ":%S", parts);
  int64_t fraction = 0;
  if (*rest == '.' || *rest == ',') {
    for (int64_t unit = kNanosInSecond; is_digit(*++rest);)
      fraction += (*rest - '0') * (unit /= 10);
  }
  if (const std::string half = to_lower(trim(rest));
      half.starts_with("am") || half.starts_with("pm")) {
    parts.tm_hour = parts.tm_hour % 12 + (half.starts_with('p') ? 12 : 0);
    take(rest, " %p", parts);
  }
  const bool is_utc = take(rest, " UTC", parts) || take(rest, " GMT", parts);
  const bool has_zone = take(rest, " %z", parts) || is_utc;
  if (!has_year && !take(rest, " %Y", parts) && !take(rest, " %Z %Y", parts)) return std::nullopt;
  if (!trim(rest).empty() || parts.tm_year < 70 || parts.tm_year > 200) return std::nullopt;
  parts.tm_isdst = -1;
  const int64_t offset = parts.tm_gmtoff;
  return (has_zone ? timegm(&parts) - offset : mktime(&parts)) * kNanosInSecond + fraction;
}

}  // namespace gpuprof::storage::smi
