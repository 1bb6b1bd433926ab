#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "record/drain/recorder.h"
#include "record/python/python_options.h"
#include "record/python/sampled_process.h"

namespace gpuprof::record {

/// Samples every Python process of the run, on a thread of gpuprof's own.
class PythonSampler : Pinned {
 public:
  /// The recorder must not finish a window after this is gone.
  PythonSampler(const PythonOptions& options, const spool::Header& header, Recorder& recorder);
  ~PythonSampler();

  /// Takes on the interpreters that have started, and hands the recorder what is new.
  void deliver(bool cuts_all = false);

 private:
  /// Since the last trace was written.
  struct Totals {
    uint64_t rounds = 0;
    /// The time that they stand for.
    int64_t covered = 0;
    uint64_t samples = 0;
    uint64_t torn = 0;
    uint64_t blurred = 0;
  };

  void adopt(const PythonFacts::Interpreter& interpreter);
  void sample_until_stopped();
  bool sample(SampledProcess& process, CpuVisitor& visitor, int64_t period);
  std::vector<Diagnostic> take_notes();

  const int64_t interval_;
  const bool spares_target_;
  const bool is_implied_;
  const spool::Header& header_;
  Recorder& recorder_;
  size_t interpreters_seen_ = 0;
  std::thread thread_;

  /// Guards the rest. It is not held while a process is read, which can block.
  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_stopping_ = false;
  std::list<SampledProcess> newcomers_;
  SampleRuns runs_;
  Totals totals_;
  std::vector<Diagnostic> failures_;
};

}  // namespace gpuprof::record
