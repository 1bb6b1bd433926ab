#include "base/progress.h"

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>

#include "base/console.h"
#include "base/file.h"
#include "base/text.h"

namespace gpuprof {
namespace {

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

Progress::Progress(std::string activity, std::function<std::string()> amount) {
  if (isatty(STDERR_FILENO) == 0 || is_one_of(environment_variable("TERM"), {"", "dumb"})) return;
  thread_ = std::jthread(show_progress, std::move(activity), std::move(amount));
}

}  // namespace gpuprof
