#pragma once

#include "record/drain/recorder.h"
#include "record/sampling/unwinder.h"

namespace gpuprof::record {

/// Gives the frames of one unwinder their numbers in the catalog.
class FrameNumbers {
 public:
  void define(const std::vector<sampling::SeenFrame>& frames, Recorder& recorder) {
    for (const sampling::SeenFrame& frame : frames) {
      numbers_.push_back(recorder.catalog().cpu().frame_count());
      recorder.define_own(definition_record(spool::RecordType::kSeenFrame, frame));
    }
  }

  void append(std::span<const uint32_t> stack, std::string& record) const {
    for (const uint32_t frame : stack) spool::append_bytes(record, numbers_[frame]);
  }

 private:
  std::vector<uint32_t> numbers_;
};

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
