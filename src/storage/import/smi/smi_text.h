#pragma once

// The text of nvidia-smi's CSV, as it prints it and as scripts and spreadsheets save it again.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuprof::storage::smi {

using Cells = std::vector<std::string>;

/// A semicolon, tab, bar or comma.
char separator_of(std::string_view line);
/// Trimmed and unquoted.
Cells split_line(std::string_view line, char separator);

/// "Power.Draw [W]" has the name "power.draw" and the unit "W".
struct Heading {
  explicit Heading(std::string_view text);

  std::string name;
  std::string unit;
};
bool is_header(const Cells& cells);

struct Quantity {
  double value = 0;
  std::string_view unit = {};

  /// Nothing if the two units measure different things.
  std::optional<double> in(std::string_view wanted) const;
};
/// The point or comma that can only be the number's decimal mark. Zero for 1024, and for 1,024.
char decimal_mark_in(std::string_view text, std::string_view column_unit);
/// "40 %", "40%" or "11,5 W". Nothing for text, and for the likes of [N/A]. `decimal_mark` settles
/// 1,024.
std::optional<Quantity> parse_quantity(std::string_view text, char decimal_mark = '.');

/// Nanoseconds since 1970. Without a zone, the time is local. `is_day_first` settles 02/03/2026.
std::optional<int64_t> parse_time(std::string_view text, bool is_day_first = false);

}  // namespace gpuprof::storage::smi
