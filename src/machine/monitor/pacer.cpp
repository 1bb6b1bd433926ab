#include "machine/monitor/pacer.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>

#include "base/error.h"

namespace gpuprof::machine {
namespace {

std::atomic<int> signal_writer = -1;

Pacer::Event event_of(int signal) {
  return signal == SIGTSTP                         ? Pacer::Event::kSuspend
         : signal == SIGWINCH || signal == SIGCONT ? Pacer::Event::kRedraw
                                                   : Pacer::Event::kStop;
}

void forward_signal(int signal) {
  constexpr unsigned kStopTimeoutSeconds = 5;
  const int saved_errno = errno;
  const Pacer::Event event = event_of(signal);
  // A call into a failing driver, or a write to a full pipe, may never return.
  if (event == Pacer::Event::kStop) alarm(kStopTimeoutSeconds);
  [[maybe_unused]] const ssize_t written = write(signal_writer, &event, sizeof event);
  errno = saved_errno;
}

}  // namespace

Pacer::Pacer(Metronome::Clock::duration interval, bool owns_terminal) : metronome_(interval) {
  signal_writer = signals_.writer.descriptor();
  fcntl(signal_writer, F_SETFL, O_NONBLOCK);
  std::vector<int> signals = {SIGINT, SIGTERM, SIGHUP};
  if (owns_terminal) signals.insert(signals.end(), {SIGQUIT, SIGTSTP, SIGCONT, SIGWINCH});
  struct sigaction action {};
  action.sa_handler = forward_signal;
  action.sa_flags = SA_RESTART;
  for (const int signal : signals) {
    struct sigaction before {};
    sigaction(signal, nullptr, &before);
    // As under nohup.
    if (before.sa_handler == SIG_IGN) continue;
    sigaction(signal, &action, nullptr);
    replaced_.emplace_back(signal, before);
  }
}

Pacer::~Pacer() {
  for (const auto& [signal, before] : replaced_) sigaction(signal, &before, nullptr);
  alarm(0);
}

Pacer::Event Pacer::wait(int input) {
  using std::chrono::nanoseconds;
  using std::chrono::seconds;
  if (!due_) due_ = metronome_.next();
  for (;;) {
    const nanoseconds left = std::max(*due_ - Metronome::Clock::now(), nanoseconds(0));
    const timespec timeout{left / seconds(1), (left % seconds(1)).count()};
    std::array<pollfd, 2> watched{{{signals_.reader.descriptor(), POLLIN, 0}, {input, POLLIN, 0}}};
    if (ppoll(watched.data(), watched.size(), &timeout, nullptr) < 0) {
      if (errno == EINTR) continue;
      fail("cannot wait for the next sample: {}", errno_text());
    }
    Event event = Event::kDue;
    if (watched[0].revents != 0) {
      signals_.reader.read(&event, sizeof event);
    } else if (watched[1].revents != 0 && left.count() > 0) {
      event = Event::kInput;
    } else {
      due_.reset();
    }
    return event;
  }
}

}  // namespace gpuprof::machine
