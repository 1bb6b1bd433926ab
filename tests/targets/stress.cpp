// usage: stress SEED LEDGER
// Processes with several threads record numbered ranges, fork, and are killed at random moments.
// After each range, a thread notes in LEDGER, a shared file, how many it has completed.

#include <fcntl.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <random>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr int kRounds = 8;
constexpr int kThreads = 3;
constexpr int kWritersPerRound = 2 * kThreads;
constexpr int64_t kMostRanges = 20000;

std::atomic<int64_t>* ledger = nullptr;
/// Ranges that one thread starts and any other ends.
std::atomic<nvtxRangeId_t> baton = 0;

/// A name says who wrote it and which it is, and ends in padding whose length follows from those.
void write_ranges(int writer, uint32_t seed) {
  std::minstd_rand random(seed);
  for (int64_t i = 0; i < kMostRanges; ++i) {
    const size_t padding = i % 5000 == 4999 ? 70000 : (i * 7 + writer) % 90;
    const std::string name = std::to_string(writer) + " " + std::to_string(i) + " " +
                             std::string(padding, static_cast<char>('a' + i % 26));
    nvtxRangePushA(name.c_str());
    if (random() % 16 == 0) nvtxRangeEnd(baton.exchange(nvtxRangeStartA("baton")));
    nvtxRangePop();
    ledger[writer] = i + 1;
    if (random() % 2000 == 0) usleep(random() % 1000);
  }
}

[[noreturn]] void run_threads(int first_writer, std::minstd_rand& random) {
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) threads.emplace_back(write_ranges, first_writer + i, random());
  usleep(random() % 30000);
  if (random() % 2 == 0) kill(getpid(), SIGKILL);
  if (random() % 2 == 0) threads.clear();
  _exit(0);
}

}  // namespace

int main(int /*argc*/, char** argv) {
  std::minstd_rand random(std::atoi(argv[1]));
  constexpr size_t kSize = sizeof(int64_t) * kRounds * kWritersPerRound;
  const int file = open(argv[2], O_RDWR | O_CREAT | O_TRUNC, 0600);
  if (ftruncate(file, kSize) != 0) return 1;
  ledger = static_cast<std::atomic<int64_t>*>(
      mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));

  nvtxRangePushA("parent");
  for (int round = 0; round < kRounds; ++round) {
    random.discard(100);
    const pid_t child = fork();
    if (child == 0) {
      nvtxMarkA("child");
      const bool is_grandchild = fork() == 0;
      random.discard(is_grandchild ? 50 : 0);
      run_threads(round * kWritersPerRound + (is_grandchild ? kThreads : 0), random);
    }
    usleep(random() % 20000);
    if (random() % 2 == 0) kill(child, SIGKILL);
  }
  while (wait(nullptr) > 0) {
  }
  nvtxRangePop();
}
