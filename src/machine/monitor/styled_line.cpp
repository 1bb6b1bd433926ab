#include "machine/monitor/styled_line.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text/text.h"

namespace gpuprof::machine {
namespace {

std::string fitted(std::string_view text, size_t width) {
  return width == 0 ? "" : clip_to_width(printable(text), width);
}

/// The lowest bar is for zero alone, so that any activity shows.
std::string_view bar_for(double share) {
  constexpr auto kBars = std::to_array<std::string_view>({"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"});
  if (!(share > 0)) return kBars.front();
  return kBars.at(std::max(1L, std::lround(std::min(share, 1.0) * (kBars.size() - 1))));
}

}  // namespace

StyledLine& StyledLine::add(std::string_view text, Style style) {
  const std::string shown = fitted(text, room_);
  room_ -= std::min(room_, display_width(shown));
  const bool is_styled = has_color_ && !style.escape.empty();
  text_ += is_styled ? std::string(style.escape) + shown + "\033[m" : shown;
  return *this;
}

StyledLine& StyledLine::left(std::string_view text, size_t width, Style style) {
  const std::string shown = fitted(text, width);
  add(shown, style);
  return add(std::string(std::min(room_, width - display_width(shown)), ' '));
}

StyledLine& StyledLine::right(std::string_view text, size_t width, Style style) {
  const std::string shown = fitted(text, width);
  return left("", width - display_width(shown)).add(shown, style);
}

StyledLine& StyledLine::history(const std::vector<std::optional<double>>& values,
                                std::optional<double> full_scale, size_t width, Style style) {
  double largest = 0;
  for (const auto& value : values) largest = std::max(largest, value.value_or(0));
  width = std::min(width, room_);
  std::string bars;
  for (size_t at = values.size() - std::min(values.size(), width); at < values.size(); ++at) {
    const std::optional<double>& value = values[at];
    bars += value ? bar_for(*value / full_scale.value_or(largest)) : "·";
  }
  return left(bars, width, style);
}

}  // namespace gpuprof::machine
