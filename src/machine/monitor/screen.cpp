#include "machine/monitor/screen.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "base/system/file.h"
#include "base/text/text.h"

namespace gpuprof::machine {
namespace {

/// The alternate screen, no cursor and no wrapping; and the reverse.
constexpr std::string_view kEnterScreen = "\033[?1049h\033[?25l\033[?7l";
constexpr std::string_view kLeaveScreen = "\033[?7h\033[?25h\033[?1049l";

void send_to_terminal(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

bool is_in_foreground(int terminal) { return tcgetpgrp(terminal) == getpgrp(); }

}  // namespace

bool Screen::is_available() {
  return isatty(STDOUT_FILENO) == 1 && !is_one_of(environment_variable("TERM"), {"", "dumb"});
}

bool Screen::allows_color() { return environment_variable("NO_COLOR").empty(); }

ScreenSize Screen::size() {
  constexpr ScreenSize kUsual{80, 24};
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0)
    return kUsual;
  return {size.ws_col, size.ws_row};
}

Screen::Screen() : began_in_foreground_(is_in_foreground(STDOUT_FILENO)) {}

void Screen::enter() {
  if (termios modes{}; is_in_foreground(STDIN_FILENO) && tcgetattr(STDIN_FILENO, &modes) == 0) {
    saved_modes_ = modes;
    modes.c_lflag &= ~(ICANON | ECHO);
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    tcsetattr(STDIN_FILENO, TCSANOW, &modes);
  }
  send_to_terminal(kEnterScreen);
  is_entered_ = true;
}

void Screen::leave() {
  if (!is_entered_) return;
  send_to_terminal(kLeaveScreen);
  if (saved_modes_) tcsetattr(STDIN_FILENO, TCSANOW, &*saved_modes_);
  saved_modes_.reset();
  is_entered_ = false;
}

void Screen::draw(const std::vector<std::string>& lines) {
  // Under timeout(1) a program is never in the foreground, yet its output is wanted.
  if (began_in_foreground_ && !is_in_foreground(STDOUT_FILENO)) return;
  if (!is_entered_) enter();
  std::string frame;
  const size_t rows = size().rows;
  for (size_t row = 0; row < rows; ++row)
    frame +=
        "\033[" + std::to_string(row + 1) + "H\033[2K" + (row < lines.size() ? lines[row] : "");
  send_to_terminal(frame);
}

void Screen::suspend() {
  leave();
  const auto handler = std::signal(SIGTSTP, SIG_DFL);
  std::raise(SIGTSTP);
  std::signal(SIGTSTP, handler);
}

int Screen::keyboard() const { return saved_modes_ ? STDIN_FILENO : -1; }

bool Screen::asks_to_quit() const {
  std::array<char, 64> keys{};
  const ssize_t count = read(keyboard(), keys.data(), keys.size());
  return count <= 0 || contains_any({keys.data(), static_cast<size_t>(count)}, {"q", "Q"});
}

}  // namespace gpuprof::machine
