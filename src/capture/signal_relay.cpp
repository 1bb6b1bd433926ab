#include "capture/signal_relay.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"
#include "spool/clock.h"

namespace gpuprof {
namespace {

constexpr std::array kRelayed = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM};
/// Schedulers signal the processes of a job one by one.
constexpr int64_t kWitnessPatience = 25 * spool::kMillisecond;
constexpr int kReplyTimeoutMilliseconds = 1000;

[[noreturn]] void run_witness(int channel, size_t command_line_size) {
  // Under another name, or `pkill gpuprof` would pass for a signal to the group.
  constexpr std::string_view kName = "signal-witness";
  prctl(PR_SET_NAME, kName.data());
  std::memset(program_invocation_name, 0, command_line_size);
  if (command_line_size > kName.size()) kName.copy(program_invocation_name, kName.size());
  for (const int inherited : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(inherited);

  for (int signal = 0; read(channel, &signal, sizeof signal) == sizeof signal;) {
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, signal);
    const timespec patience = spool::to_timespec(kWitnessPatience);
    const char seen = sigtimedwait(&wanted, nullptr, &patience) == signal ? 1 : 0;
    if (send(channel, &seen, 1, MSG_NOSIGNAL) != 1) break;
  }
  syscall(SYS_exit_group, 0);
  __builtin_unreachable();
}

}  // namespace

SignalRelay::SignalRelay() {
  sigset_t taken;
  sigemptyset(&taken);
  for (const int signal : kRelayed) sigaddset(&taken, signal);
  // Taking the last two turns them into errors from write().
  for (const int signal : {SIGCHLD, SIGPIPE, SIGXFSZ}) sigaddset(&taken, signal);
  sigprocmask(SIG_BLOCK, &taken, &original_mask_);

  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0) {
    channel_ = File(ends[0], "the signal witness");
    const size_t command_line_size = try_read_file("/proc/self/cmdline").value_or("").size();
    // A child with no exit signal is invisible to waitpid(-1), and so is not taken for the
    // target's.
    witness_ = static_cast<pid_t>(syscall(SYS_clone, 0, nullptr, nullptr, nullptr, nullptr));
    if (witness_ == 0) {
      close(ends[0]);
      run_witness(ends[1], command_line_size);
    }
    close(ends[1]);
  }
  signals_ = File(signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK), "signals");
  if (!signals_.is_open()) fail("cannot watch for signals: {}", errno_text());
}

SignalRelay::~SignalRelay() {
  if (witness_ > 0) {
    kill(witness_, SIGKILL);
    waitpid(witness_, nullptr, static_cast<int>(__WCLONE));
  }
  // What came too late for the target must not end gpuprof either.
  for (signalfd_siginfo late{}; read(descriptor(), &late, sizeof late) > 0;) {
  }
  sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

bool SignalRelay::witness_has(int signal) const {
  pollfd reply{channel_.descriptor(), POLLIN, 0};
  char seen = 0;
  return witness_ > 0 && send(reply.fd, &signal, sizeof signal, MSG_NOSIGNAL) == sizeof signal &&
         poll(&reply, 1, kReplyTimeoutMilliseconds) > 0 && read(reply.fd, &seen, 1) == 1 &&
         seen != 0;
}

std::vector<SignalRelay::Arrival> SignalRelay::take() {
  std::vector<Arrival> arrivals;
  for (signalfd_siginfo info{}; read(descriptor(), &info, sizeof info) == sizeof info;) {
    const auto signal = static_cast<int>(info.ssi_signo);
    if (std::count(kRelayed.begin(), kRelayed.end(), signal) == 0) continue;
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    arrivals.push_back({signal, static_cast<pid_t>(info.ssi_pid), witness_has(signal),
                        action.sa_handler != SIG_IGN && signal != SIGUSR1 && signal != SIGUSR2});
  }
  return arrivals;
}

}  // namespace gpuprof
