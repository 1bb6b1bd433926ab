#pragma once

#include <array>
#include <vector>

#include "model/trace.h"

namespace gpuprof::analysis {

/// Time in each ThreadState.
class StateTimes {
 public:
  void add(ThreadState state, Nanos time) { add_to(times_.at(index_of(state)), time); }

  Nanos operator[](ThreadState state) const { return times_.at(static_cast<size_t>(state)); }

  /// For any reason, known or not.
  Nanos off_cpu() const {
    using enum ThreadState;
    return saturating_sum(saturating_sum((*this)[kPreempted], (*this)[kBlocked]), (*this)[kOffCpu]);
  }
  Nanos total() const { return saturating_sum((*this)[ThreadState::kRunning], off_cpu()); }

  /// True if the preempted and blocked times make up off_cpu().
  bool has_reasons() const { return (*this)[ThreadState::kOffCpu] == Nanos(0); }

 private:
  std::array<Nanos, kThreadStateCount> times_{};
};

struct ThreadTimes {
  ThreadId thread{};
  StateTimes states;
  /// How often it left its CPU.
  int64_t switches = 0;
};

/// One for each thread that has a span, the longest-running first.
std::vector<ThreadTimes> total_thread_times(std::vector<ThreadSpan> spans);

}  // namespace gpuprof::analysis
