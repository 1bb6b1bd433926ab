#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <optional>
#include <string_view>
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

}  // namespace gpuprof
