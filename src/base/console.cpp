#include "base/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

#include "base/text.h"

namespace gpuprof {

void print_diagnostic_line(std::string_view prefix, std::string_view text) {
  // One write, so that the ranks of a job do not mix their lines.
  const std::string line = std::string(prefix) + printable(text) + '\n';
  std::fwrite(line.data(), 1, line.size(), stderr);
}

std::optional<size_t> terminal_width() {
  constexpr size_t kUsualWidth = 80;
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0) return std::nullopt;
  return size.ws_col != 0 ? size.ws_col : kUsualWidth;
}

}  // namespace gpuprof
