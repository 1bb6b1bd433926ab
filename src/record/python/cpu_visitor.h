#pragma once

#include <sched.h>

#include <cstdint>

namespace gpuprof::record {

/// Takes the calling thread to the CPU of another. While it runs there the other does not, and so
/// holds still with no signal and no ptrace, either of which could interrupt a system call.
class CpuVisitor {
 public:
  CpuVisitor();

  /// Before a round of samples, which begins this long after it was due.
  void begin_round(int64_t delay);
  /// Returns once the thread runs there. False if it may not.
  bool visit(int cpu);
  /// How long it waited for the CPU that it is visiting. Zero if it is on no visit.
  int64_t wait() const { return cpu_ >= 0 ? wait_ : 0; }
  /// Those of this round.
  int visits() const { return visits_; }
  /// Lets it run anywhere again. With `may_stay`, it stays if the round had just one visit, since
  /// going back and forth would cost that CPU twice as much.
  void end_round(bool may_stay);

 private:
  cpu_set_t home_{};
  bool has_home_ = false;
  /// The only one that it may run on, or negative.
  int cpu_ = -1;
  int64_t wait_ = 0;
  int visits_ = 0;
};

}  // namespace gpuprof::record
