#include "base/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <mutex>
#include <utility>

#include "base/text.h"

namespace gpuprof {
namespace {

std::optional<size_t> width_of_terminal(int descriptor) {
  constexpr size_t kUsualWidth = 80;
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0) return std::nullopt;
  return size.ws_col != 0 ? size.ws_col : kUsualWidth;
}

/// One write, so that the ranks of a job do not mix their lines.
void write_to_console(std::string text) {
  static std::mutex mutex;
  static bool is_line_open = false;
  const std::lock_guard lock(mutex);
  if (std::exchange(is_line_open, !text.empty() && !text.ends_with('\n')))
    text.insert(0, "\r\x1b[K");
  std::fwrite(text.data(), 1, text.size(), stderr);
}

}  // namespace

void print_diagnostic_line(std::string_view prefix, std::string_view text) {
  write_to_console(std::string(prefix) + printable(text) + '\n');
}

void show_passing_line(std::string_view text) {
  write_to_console(
      clip_to_width(printable(text), width_of_terminal(STDERR_FILENO).value_or(1) - 1));
}

std::optional<size_t> terminal_width() { return width_of_terminal(STDOUT_FILENO); }

}  // namespace gpuprof
