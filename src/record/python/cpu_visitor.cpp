#include "record/python/cpu_visitor.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <utility>

#include "inject/spool/clock.h"

namespace gpuprof::record {
namespace {

/// The start of the kernel's `struct sched_attr`, which older headers lack.
struct SchedulerAttributes {
  uint32_t size;
  uint32_t policy;
  uint64_t flags;
  int32_t nice;
  uint32_t priority;
  uint64_t runtime;
  uint64_t deadline;
  uint64_t period;
};

/// From Linux 6.12 on, a thread with a shorter time slice gets a busy CPU at once.
void ask_for_short_slices() {
  constexpr uint64_t kShortestSlice = 100'000;
  SchedulerAttributes attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
      attributes.policy != SCHED_OTHER)
    return;
  attributes.runtime = kShortestSlice;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace

CpuVisitor::CpuVisitor() : has_home_(sched_getaffinity(0, sizeof home_, &home_) == 0) {
  ask_for_short_slices();
}

void CpuVisitor::begin_round(int64_t delay) {
  wait_ = delay;
  visits_ = 0;
}

bool CpuVisitor::visit(int cpu) {
  if (!has_home_ || cpu < 0 || cpu >= CPU_SETSIZE) return false;
  ++visits_;
  if (cpu == cpu_ && cpu == sched_getcpu()) return true;
  cpu_set_t only{};
  CPU_SET(cpu, &only);
  const spool::Timestamp start = spool::read_clock();
  if (sched_setaffinity(0, sizeof only, &only) != 0) return false;
  cpu_ = cpu;
  wait_ = spool::read_clock() - start;
  return true;
}

void CpuVisitor::end_round(bool may_stay) {
  if ((!may_stay || visits_ != 1) && std::exchange(cpu_, -1) >= 0)
    sched_setaffinity(0, sizeof home_, &home_);
}

}  // namespace gpuprof::record
