#include "base/system/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>

#include "base/system/file.h"
#include "base/text/text.h"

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

void show_progress(const std::stop_token& done, const std::string& activity,
                   const std::function<std::string()>& amount) {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any timer;
  const auto is_done = [&] { return done.stop_requested(); };
  for (auto pause = 700ms; !timer.wait_for(lock, done, pause, is_done); pause = 200ms) {
    if (tcgetpgrp(STDERR_FILENO) != getpgrp()) continue;
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    show_passing_line(fmt::format("gpuprof: {} ({}{:.1f} s)", activity,
                                  amount ? amount() + ", " : "", taken.count()));
  }
  show_passing_line("");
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

Progress::Progress(std::string activity, std::function<std::string()> amount) {
  if (isatty(STDERR_FILENO) == 0 || is_one_of(environment_variable("TERM"), {"", "dumb"})) return;
  thread_ = std::jthread(show_progress, std::move(activity), std::move(amount));
}

}  // namespace gpuprof
