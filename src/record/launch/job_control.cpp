#include "record/launch/job_control.h"

#include <fcntl.h>
#include <unistd.h>

namespace gpuprof::record {
namespace {

/// `fg` continues the processes of a job one by one, so we may wake before the target does.
constexpr int64_t kShortestStop = 20 * spool::kMillisecond;

bool is_running(pid_t pid) {
  const auto status = spool::process_status(pid);
  return status && !status->is_stopped && !status->is_zombie;
}

}  // namespace

JobControl::JobControl(SignalRelay& signals, Target& target)
    : signals_(signals),
      target_(target),
      has_terminal_(File(open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC), "").is_open()) {}

void JobControl::relay_signals() {
  for (const SignalRelay::Arrival& arrival : signals_.take()) relay(arrival);
}

void JobControl::relay(const SignalRelay::Arrival& arrival) {
  const pid_t pid = target_.pid();
  has_met_quit_signal_ |= arrival.asks_to_quit;
  has_seen_interrupt_ |= arrival.signal == SIGINT && arrival.reached_group;
  if (arrival.signal == SIGTSTP || arrival.signal == SIGCONT)
    is_asked_to_stop_ = arrival.signal == SIGTSTP;
  if (target_.status()) {
    is_told_to_quit_ |= arrival.asks_to_quit;
    if (arrival.signal == SIGTSTP) signals_.stop_self(SIGTSTP, 0);
  } else if (arrival.signal == SIGCONT) {
    target_.reap();
    // A Ctrl-Z may have followed `fg` at once, and must not be undone.
    sigset_t pending;
    sigpending(&pending);
    if (target_.stop_signal() != 0 && sigismember(&pending, SIGTSTP) == 0) kill(pid, SIGCONT);
  } else if (arrival.sender != pid && (!arrival.reached_group || getpgid(pid) != getpgrp())) {
    arrival.value ? sigqueue(pid, arrival.signal, *arrival.value) : kill(pid, arrival.signal);
  }
}

void JobControl::stop_with_target(const spool::Reader& spool) {
  if (target_.stop_signal() == 0 || !(has_terminal_ || is_asked_to_stop_))
    return stopped_since_.reset();
  if (!stopped_since_) stopped_since_ = spool::read_clock();
  if (spool::read_clock() - *stopped_since_ < kShortestStop) return;
  stopped_since_.reset();
  // Workers that run on would fill the spool. The terminal's own signals must still give a prompt.
  if (target_.stop_signal() == SIGSTOP && !is_asked_to_stop_ &&
      std::ranges::any_of(spool.living_pids(), is_running))
    return;
  signals_.stop_self(target_.stop_signal(), target_.pid());
}

}  // namespace gpuprof::record
