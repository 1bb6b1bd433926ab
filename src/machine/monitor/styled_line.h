#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gpuprof::machine {

enum class Style : uint8_t { kPlain, kHeading, kFaint, kHistory, kAlarm };

/// A line of the live view. What does not fit its width is cut off.
class StyledLine {
 public:
  StyledLine(size_t width, bool has_color) : room_(width), has_color_(has_color) {}

  /// Control characters are spelled out.
  StyledLine& add(std::string_view text, Style style = Style::kPlain);
  /// These take exactly `width` cells.
  StyledLine& left(std::string_view text, size_t width, Style style = Style::kPlain);
  StyledLine& right(std::string_view text, size_t width, Style style = Style::kPlain);
  /// Bars from the oldest to the newest, and a dot for a missing value. Without a `full_scale`,
  /// the largest value is a full bar.
  StyledLine& history(const std::vector<std::optional<double>>& values,
                      std::optional<double> full_scale, size_t width,
                      Style style = Style::kHistory);

  size_t room() const { return room_; }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  size_t room_;
  bool has_color_;
};

}  // namespace gpuprof::machine
