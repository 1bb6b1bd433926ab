#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

namespace gpuprof {

/// While it lives, and once that is long enough to wonder, a line on the terminal says what is
/// being done. Nothing is written unless standard error is a terminal that we are in front of.
class Progress {
 public:
  /// `amount` tells how much is done so far. It is called on another thread.
  explicit Progress(std::string activity, std::function<std::string()> amount = {});
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

 private:
  void show_until_done(const std::string& activity, const std::function<std::string()>& amount);

  std::mutex mutex_;
  std::condition_variable finished_;
  bool is_done_ = false;
  std::thread thread_;
};

}  // namespace gpuprof
