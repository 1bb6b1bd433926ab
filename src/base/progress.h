#pragma once

#include <functional>
#include <string>
#include <thread>

namespace gpuprof {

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
