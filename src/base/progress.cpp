#include "base/progress.h"

#include <unistd.h>

#include <chrono>
#include <cstdlib>

#include "base/console.h"

namespace gpuprof {

Progress::Progress(std::string activity, std::function<std::string()> amount) {
  const char* terminal = std::getenv("TERM");
  if (isatty(STDERR_FILENO) == 0 || terminal == nullptr || std::string_view(terminal) == "dumb")
    return;
  thread_ = std::thread(&Progress::show_until_done, this, std::move(activity), std::move(amount));
}

Progress::~Progress() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    is_done_ = true;
  }
  finished_.notify_one();
  thread_.join();
}

void Progress::show_until_done(const std::string& activity,
                               const std::function<std::string()>& amount) {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  for (auto pause = 700ms; !finished_.wait_for(lock, pause, [this] { return is_done_; });
       pause = 200ms) {
    if (tcgetpgrp(STDERR_FILENO) != getpgrp()) continue;
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    show_passing_line(fmt::format("gpuprof: {} ({}{:.1f} s)", activity,
                                  amount ? amount() + ", " : "", taken.count()));
  }
  show_passing_line("");
}

}  // namespace gpuprof
