#pragma once

#include <termios.h>

#include <optional>
#include <string>
#include <vector>

namespace gpuprof::machine {

struct ScreenSize {
  size_t columns = 0;
  size_t rows = 0;
};

/// The terminal's alternate screen, and its keys. All is put back as it was on destruction.
class Screen : Pinned {
 public:
  /// True if standard output is a terminal that can move its cursor.
  static bool is_available();
  /// False under NO_COLOR.
  static bool allows_color();
  static ScreenSize size();

  Screen();
  ~Screen() { leave(); }

  /// Does nothing while the job has been sent to the background.
  void draw(const std::vector<std::string>& lines);
  /// Gives the terminal back, stops the process, and returns when it is continued.
  void suspend();

  /// The descriptor that keys come from, or -1.
  int keyboard() const;
  /// Reads what was typed. True for q, or if the terminal is gone.
  bool asks_to_quit() const;

 private:
  void enter();
  void leave();

  bool began_in_foreground_;
  bool is_entered_ = false;
  std::optional<termios> saved_modes_;
};

}  // namespace gpuprof::machine
