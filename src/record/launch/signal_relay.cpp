#include "record/launch/signal_relay.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <set>
#include <span>

#include "inject/spool/process_status.h"
#include "record/launch/target.h"

namespace gpuprof::record {
namespace {

/// Schedulers signal the processes of a job one by one.
constexpr int64_t kWitnessTimeout = 25 * spool::kMillisecond;
constexpr int kReplyTimeoutMilliseconds = 1000;
constexpr size_t kBatchSize = 128;
constexpr int kStopCheckMilliseconds = 50;

/// What gpuprof asks of the witness. Any request ends the one before.
struct WitnessRequest {
  /// Answer whether this has come.
  int signal = 0;
  /// Continue gpuprof once this process is no longer stopped.
  pid_t stopped = 0;
};

sigset_t set_of(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

// It goes on until told otherwise, since gpuprof may not have stopped yet.
void continue_parent_with(pid_t stopped, int channel) {
  const pid_t parent = getppid();
  for (pollfd next{channel, POLLIN, 0}; poll(&next, 1, kStopCheckMilliseconds) <= 0;) {
    const auto status = spool::process_status(stopped);
    if (!status || !status->is_stopped) kill(parent, SIGCONT);
  }
}

[[noreturn]] void run_witness(int channel, size_t command_line_size) {
  // Under another name, or `pkill gpuprof` would pass for a signal to the group.
  constexpr std::string_view kName = "signal-witness";
  prctl(PR_SET_NAME, kName.data());
  std::memset(program_invocation_name, 0, command_line_size);
  if (command_line_size > kName.size()) kName.copy(program_invocation_name, kName.size());

  for (WitnessRequest request; read(channel, &request, sizeof request) == sizeof request;) {
    if (request.stopped != 0) continue_parent_with(request.stopped, channel);
    if (request.signal == 0) continue;
    const sigset_t wanted = set_of(request.signal);
    const timespec timeout = spool::to_timespec(kWitnessTimeout);
    const char seen = sigtimedwait(&wanted, nullptr, &timeout) == request.signal ? 1 : 0;
    if (send(channel, &seen, 1, MSG_NOSIGNAL) != 1) break;
  }
  syscall(SYS_exit_group, 0);
  __builtin_unreachable();
}

bool ask(const File& channel, WitnessRequest request) {
  return send(channel.descriptor(), &request, sizeof request, MSG_NOSIGNAL) == sizeof request;
}

/// A child's end, a failed write or a limit of gpuprof's own.
bool concerns_only_us(const signalfd_siginfo& info) {
  return info.ssi_signo == SIGCHLD || static_cast<pid_t>(info.ssi_pid) == getpid() ||
         (info.ssi_signo == SIGXCPU && info.ssi_code == SI_KERNEL);
}

bool asks_to_quit(int signal) {
  constexpr std::array kEnding = {SIGINT,  SIGTERM, SIGHUP, SIGQUIT,
                                  SIGALRM, SIGXCPU, SIGPWR, SIGABRT};
  struct sigaction action {};
  sigaction(signal, nullptr, &action);
  return action.sa_handler != SIG_IGN && holds(kEnding, signal);
}

}  // namespace

SignalRelay::SignalRelay() {
  // A fault of our own still ends us. Taking SIGPIPE and SIGXFSZ turns them into errors from
  // write(). The terminal's two for background jobs go to the whole group, and should stop us too.
  sigset_t taken;
  sigfillset(&taken);
  for (const int signal : {SIGTTIN, SIGTTOU}) sigdelset(&taken, signal);
  sigprocmask(SIG_BLOCK, &taken, &original_mask_);

  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0) {
    channel_ = File(ends[0], "the signal witness");
    const size_t command_line_size = try_read_file("/proc/self/cmdline").value_or("").size();
    std::vector<int> unneeded = inherited_descriptors();
    append(unneeded, {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, ends[0]});
    // A child with no exit signal is invisible to waitpid(-1), and so is not taken for the
    // target's.
    witness_ = static_cast<pid_t>(syscall(SYS_clone, 0, nullptr, nullptr, nullptr, nullptr));
    if (witness_ == 0) {
      for (const int descriptor : unneeded) close(descriptor);
      run_witness(ends[1], command_line_size);
    }
    close(ends[1]);
  }
  signals_ = File(signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK), "signals");
  check_call(signals_.is_open(), "watch for", "signals");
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
  return witness_ > 0 && ask(channel_, {.signal = signal}) &&
         poll(&reply, 1, kReplyTimeoutMilliseconds) > 0 && read(reply.fd, &seen, 1) == 1 &&
         seen != 0;
}

std::vector<SignalRelay::Arrival> SignalRelay::take() {
  std::vector<Arrival> arrivals;
  // One batch, and one wait for each signal in it, so that a stream of them cannot stop recording.
  std::array<signalfd_siginfo, kBatchSize> batch{};
  const ssize_t size = std::max<ssize_t>(read(descriptor(), batch.data(), sizeof batch), 0);
  std::set<int> unwitnessed;
  for (const signalfd_siginfo& info : std::span(batch).first(size / sizeof batch[0])) {
    const auto signal = static_cast<int>(info.ssi_signo);
    const auto sender = static_cast<pid_t>(info.ssi_pid);
    if (concerns_only_us(info) || (sender == witness_ && signal == SIGCONT)) continue;
    // It may have been stopped with the group, and we continued alone. A needless SIGCONT would
    // discard a SIGTSTP that it has just witnessed.
    if (signal == SIGCONT && witness_ > 0) {
      const auto status = spool::process_status(witness_);
      if (!status || status->is_stopped) kill(witness_, SIGCONT);
    }
    Arrival arrival{signal, sender, false, asks_to_quit(signal), std::nullopt};
    if (info.ssi_code == SI_QUEUE) {
      arrival.value = std::bit_cast<sigval>(info.ssi_ptr);
    } else if (signal != SIGCONT && !unwitnessed.contains(signal)) {
      arrival.reached_group = witness_has(signal);
      if (!arrival.reached_group) unwitnessed.insert(signal);
    }
    arrivals.push_back(arrival);
  }
  return arrivals;
}

void SignalRelay::stop_self(int signal, pid_t along_with) const {
  ask(channel_, {.stopped = along_with});
  const sigset_t stopping = set_of(signal);
  sigset_t before;
  raise(signal);
  pthread_sigmask(SIG_UNBLOCK, &stopping, &before);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  ask(channel_, {});
}

}  // namespace gpuprof::record
