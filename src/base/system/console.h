#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

namespace gpuprof {

/// Writes one line to stderr, with control characters spelled out.
void print_diagnostic_line(std::string_view prefix, std::string_view text);

template <class... Args>
void notice(fmt::format_string<Args...> format, Args&&... args) {
  print_diagnostic_line("gpuprof: ", fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  print_diagnostic_line("gpuprof: warning: ", fmt::format(format, std::forward<Args>(args)...));
}

/// Shows a line on a terminal until the next is written. An empty one clears it.
void show_passing_line(std::string_view text);

/// The width of standard output, if it is a terminal.
std::optional<size_t> terminal_width();

/// While it lives, and once that is long enough to wonder, a line on the terminal says what is
/// being done. Nothing is written unless standard error is a terminal that we are in front of.
class Progress {
 public:
  /// `amount` tells how much is done so far. It is called on another thread.
  explicit Progress(std::string activity, std::function<std::string()> amount = {});

 private:
  std::jthread thread_;
};

}  // namespace gpuprof
