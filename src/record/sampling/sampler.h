#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "record/sampling/perf_events.h"

namespace gpuprof::record::sampling {

/// Samples a process tree from outside. One thread only empties the kernel's rings, which hold a
/// few milliseconds; another unwinds, which can stop for a second to read a large library.
class Sampler : Pinned {
 public:
  /// `pid` has yet to call exec. `is_paused` is asked from another thread. Throws as PerfEvents.
  Sampler(Request request, pid_t pid, std::function<bool()> is_paused);
  ~Sampler() { stop(); }

  /// Just before the exec.
  void start();
  /// Returns when all that the kernel has recorded can be taken.
  void stop();

  /// Takes the batches that end by `until`, oldest first.
  std::vector<Observations> take(int64_t until);

  /// Why it stopped by itself, if it did.
  std::string failure();

  const PerfEvents& events() const { return events_; }

 private:
  void run_guarded(void (Sampler::*loop)());
  void give_up(const std::exception& error);
  void read_rings();
  void enqueue(std::vector<KernelRecord>& records, int64_t complete_until);
  void interpret();

  const Request request_;
  const std::function<bool()> is_paused_;
  PerfEvents events_;
  Pipe stop_signal_ = make_pipe();
  std::atomic<bool> is_stopping_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<KernelRecord> unread_;
  size_t unread_size_ = 0;
  /// The rings have given up everything from before this.
  int64_t drained_until_ = 0;
  std::vector<Observations> ready_;
  std::string failure_;

  std::thread reader_;
  std::thread interpreter_;
};

}  // namespace gpuprof::record::sampling
