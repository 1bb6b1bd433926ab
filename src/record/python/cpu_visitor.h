#pragma once

#include <sched.h>

namespace gpuprof::record {

/// Takes the calling thread to the CPU of another. While it runs there the other does not, and so
/// holds still with no signal and no ptrace, either of which could interrupt a system call.
class CpuVisitor {
 public:
  CpuVisitor();

  /// Returns once the thread runs there. False if it may not.
  bool visit(int cpu);
  /// Lets it run anywhere again.
  void leave();

 private:
  cpu_set_t home_{};
  bool has_home_ = false;
  bool is_away_ = false;
};

}  // namespace gpuprof::record
