// Does what its arguments say, in order. Most take a value, as in "ranges=1000".

#include <fcntl.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <nvtx3/nvtx3.hpp>
#include <string>
#include <thread>
#include <vector>

namespace {

std::string label = "work";
nvtxDomainHandle_t domain = nullptr;
nvtxStringHandle_t registered = nullptr;
nvtxRangeId_t started = 0;
char** remaining = nullptr;

nvtxEventAttributes_t attributes(const std::string& name) {
  nvtxEventAttributes_t result{};
  result.version = NVTX_VERSION;
  result.size = sizeof result;
  result.messageType =
      registered != nullptr ? NVTX_MESSAGE_TYPE_REGISTERED : NVTX_MESSAGE_TYPE_ASCII;
  result.message.ascii = name.c_str();
  if (registered != nullptr) result.message.registered = registered;
  return result;
}

void push(const std::string& name) {
  const nvtxEventAttributes_t event = attributes(name);
  nvtxDomainRangePushEx(domain, &event);
}

void ranges(int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    errno = EDOM;
    push(label);
    nvtxDomainRangePop(domain);
    if (errno != EDOM) std::abort();
  }
}

/// The child goes on with the arguments up to "child-end", and the parent after them.
void branch(pid_t child, bool waits) {
  if (child == 0) return;
  while (std::string(*remaining++) != "child-end") {
  }
  if (waits) waitpid(child, nullptr, 0);
}

void short_processes(int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    if (fork() == 0) {
      ranges(1);
      _exit(0);
    }
    wait(nullptr);
  }
}

/// The key is made after the collector's, and so its destructor runs later.
void push_and_pop_in_destructor(const std::string& name) {
  push(name);
  pthread_key_t key{};
  pthread_key_create(&key, [](void* /*unused*/) { nvtxDomainRangePop(domain); });
  pthread_setspecific(key, &label);
}

/// Processes that make one range each, one after the other, and all live until the last has.
void crowd(int64_t count) {
  std::array<int, 2> done{};
  std::array<int, 2> leave{};
  if (pipe(done.data()) != 0 || pipe(leave.data()) != 0) std::abort();
  char byte = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (fork() == 0) {
      close(leave[1]);
      ranges(1);
      _exit(write(done[1], &byte, 1) == 1 ? static_cast<int>(read(leave[0], &byte, 1)) : 1);
    }
    if (read(done[0], &byte, 1) != 1) std::abort();
  }
  close(leave[1]);
  while (wait(nullptr) > 0) {
  }
}

void exec_rest() {
  --remaining;
  *remaining = program_invocation_name;
  execv("/proc/self/exe", remaining);
}

void count_signals(int signal) {
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, signal);
  sigprocmask(SIG_BLOCK, &wanted, nullptr);
  std::puts("ready");
  int count = 0;
  for (timespec patience{30, 0}; sigtimedwait(&wanted, nullptr, &patience) == signal;
       patience = {0, 400'000'000})
    ++count;
  std::printf("signals=%d\n", count);
}

void act(const std::string& verb, const std::string& text) {
  const int64_t number = std::atoll(text.c_str());
  const auto small = static_cast<int>(number);
  const std::map<std::string, std::function<void()>> actions = {
      {"label", [&] { label = text; }},
      {"domain", [&] { domain = text.empty() ? nullptr : nvtxDomainCreateA(text.c_str()); }},
      {"register",
       [&] {
         registered = text.empty() ? nullptr : nvtxDomainRegisterStringA(domain, text.c_str());
       }},
      {"ranges", [&] { ranges(number); }},
      {"scoped", [&] { const nvtx3::scoped_range range{text}; }},
      {"push", [&] { push(text); }},
      {"pop", [&] { nvtxDomainRangePop(domain); }},
      {"start", [&] { started = nvtxRangeStartA(text.c_str()); }},
      {"end", [&] { nvtxRangeEnd(started); }},
      {"threads",
       [&] {
         for (int i = 0; i < small; ++i) std::thread(ranges, 10).join();
       }},
      {"thread-push", [&] { std::thread(push, text).join(); }},
      {"thread-push-pop-late", [&] { std::thread(push_and_pop_in_destructor, text).join(); }},
      {"crowd", [&] { crowd(number); }},
      {"processes", [&] { short_processes(number); }},
      {"fork", [&] { branch(fork(), true); }},
      {"raw-fork",
       [&] { branch(static_cast<pid_t>(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)), true); }},
      {"background", [&] { branch(fork(), false); }},
      {"child-end", [&] { _exit(0); }},
      {"daemon",
       [&] {
         if (daemon(1, 1) != 0) std::abort();
       }},
      {"exec", exec_rest},
      {"close-all",
       [&] {
         for (int descriptor = 0; descriptor < 1024; ++descriptor) close(descriptor);
       }},
      {"sleep", [&] { std::this_thread::sleep_for(std::chrono::milliseconds(number)); }},
      {"say", [&] { std::puts(text.c_str()); }},
      {"say-pid", [&] { std::printf("%d\n", getpid()); }},
      {"read", [&] { std::getchar(); }},
      {"count-signals", [&] { count_signals(small); }},
      {"exit", [&] { std::exit(small); }},
      {"_exit", [&] { _exit(small); }},
      {"abort", [&] { std::abort(); }},
      {"raise", [&] { std::signal(small, SIG_DFL), std::raise(small); }}};
  actions.at(verb)();
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  for (remaining = argv + 1; *remaining != nullptr;) {
    const std::string word = *remaining++;
    const size_t equals = std::min(word.find('='), word.size());
    act(word.substr(0, equals), word.substr(std::min(equals + 1, word.size())));
  }
}
