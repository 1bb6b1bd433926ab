#pragma once

#include "record/cpu/call_unwinder.h"
#include "record/sampling/sampler.h"

namespace gpuprof::record {

/// Brings the CPU sampler's observations to the recorder.
class CpuWatch {
 public:
  /// `pid` has yet to call exec. If it cannot be sampled, this says why in the recording, and does
  /// nothing more.
  CpuWatch(const sampling::Request& request, pid_t pid, const spool::Header& header,
           Recording& recording);

  /// Before the exec.
  void start(Recorder& recorder);
  /// Hands over what is new.
  void deliver(Recorder& recorder);
  /// Ends sampling, and hands over all that is left.
  void finish(Recorder& recorder);

 private:
  void hand_over(const sampling::Observations& seen, Recorder& recorder);

  std::optional<sampling::Sampler> sampler_;
  FrameNumbers frames_;
};

}  // namespace gpuprof::record
