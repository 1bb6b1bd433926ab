#pragma once

#include "record/drain/recorder.h"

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

}  // namespace gpuprof::record
