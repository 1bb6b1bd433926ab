#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gpuprof::machine {

struct Style {
  /// The terminal's escape sequence that turns it on.
  std::string_view escape;
};
inline constexpr Style kPlain{""};
inline constexpr Style kHeading{"\033[1m"};
inline constexpr Style kFaint{"\033[2m"};
inline constexpr Style kHistory{"\033[36m"};
inline constexpr Style kAlarm{"\033[1;31m"};

/// A line of the live view. What does not fit its width is cut off.
class StyledLine {
 public:
  StyledLine(size_t width, bool has_color) : room_(width), has_color_(has_color) {}

  /// Control characters are spelled out.
  StyledLine& add(std::string_view text, Style style = kPlain);
  /// These take exactly `width` cells.
  StyledLine& left(std::string_view text, size_t width, Style style = kPlain);
  StyledLine& right(std::string_view text, size_t width, Style style = kPlain);
  /// Bars from the oldest to the newest, and a dot for a missing value. Without a `full_scale`,
  /// the largest value is a full bar.
  StyledLine& history(const std::vector<std::optional<double>>& values,
                      std::optional<double> full_scale, size_t width, Style style = kHistory);

  const std::string& text() const { return text_; }

 private:
  std::string text_;
  size_t room_;
  bool has_color_;
};

}  // namespace gpuprof::machine
