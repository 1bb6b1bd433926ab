#pragma once

#include "inject/cpython/stack_reader.h"
#include "record/python/cpu_visitor.h"
#include "record/python/sample_runs.h"
#include "record/python/thread_status.h"

namespace gpuprof::record {

/// Samples the threads of one Python process, from outside it.
class SampledProcess {
 public:
  struct Samples {
    spool::Timestamp time = 0;
    /// One for each thread that is in a Python frame.
    std::vector<SampleRun> threads;
    /// The stacks that made no sense.
    uint64_t torn = 0;
    /// Those of a thread that made calls quickly, and could not be held still.
    uint64_t blurred = 0;
  };

  SampledProcess(uint32_t serial, int32_t pid, const cpython::InterpreterRecord& interpreter);

  /// False once the process has ended, has become another program, or may not be read.
  bool sample(CpuVisitor& visitor, Samples& out);

  /// The same while no window is open. It looks only now and then.
  bool skip();

  uint32_t serial() const { return serial_; }
  int32_t pid() const { return pid_; }
  bool is_forbidden() const { return memory_.is_forbidden(); }
  /// Its calls come so quickly that a read of a stack can span several.
  bool is_restless() const;

 private:
  struct Thread {
    Thread(int32_t pid, int32_t id) : tid(id), status(pid, id) {}

    int32_t tid;
    ThreadStatus status;
    /// Its count of takes, if it was without the GIL when `stack` was read.
    std::optional<uint64_t> takes;
    std::shared_ptr<const std::string> stack;
    spool::Timestamp read_at = 0;
    /// The samples in a row at which it slept with that stack.
    uint32_t sleeps = 0;
    cpython::PageList pages;
  };

  bool read_table();
  const Thread* hold_still(CpuVisitor& visitor);
  bool read_stack(Thread& thread, const cpython::ThreadSlot& slot, bool is_still);
  static PythonState state_of(Thread& thread, cpython::GilUse use);
  static PythonState state_without_gil(Thread& thread);

  uint32_t serial_;
  int32_t pid_;
  cpython::InterpreterRecord interpreter_;
  cpython::Memory memory_{pid_};
  std::unique_ptr<cpython::StackReader, cpython::StackReader::Unmap> reader_;
  std::vector<cpython::ThreadSlot> slots_;
  /// By slot. Null where that is free.
  std::vector<std::unique_ptr<Thread>> threads_;
  /// The slot that was last seen with the GIL.
  size_t holder_ = 0;
  // A bit for each of the last samples: the GIL's holder was in another call than before; and a
  // visit got its CPU only when it went to sleep.
  uint64_t new_calls_ = 0;
  uint64_t late_visits_ = 0;
  spool::Timestamp no_visits_until_ = 0;
  uint32_t skips_ = 0;
};

}  // namespace gpuprof::record
