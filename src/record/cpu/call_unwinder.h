#pragma once

#include "record/cpu/frame_numbers.h"
#include "record/sampling/unwinder.h"

namespace gpuprof::record {

/// Turns the collector's copies of stacks into frames. It needs no perf events.
class CallUnwinder {
 public:
  explicit CallUnwinder(Recorder& recorder) : recorder_(recorder) {}

  /// Takes a kStackCopy, and gives the recorder a kCallStack. False if the record is damaged.
  bool add(const Event& event);

 private:
  struct Code {
    sampling::ProcessCode code;
    /// How many of the process's code maps it holds.
    size_t maps_read = 0;
  };

  sampling::ProcessCode& code_of(const ProcessFacts& process, spool::Timestamp time);

  Recorder& recorder_;
  sampling::SeenStacks seen_;
  sampling::Unwinder unwinder_{recorder_.plan().debug_folders, seen_};
  sampling::MappedFiles files_;
  /// By serial.
  std::map<uint32_t, Code> codes_;
  FrameNumbers frames_;
  /// By the unwinder's number: the frame lies in CUPTI or the collector.
  std::vector<bool> is_tracer_frame_;
};

}  // namespace gpuprof::record
