#pragma once

// What gpuprof learns of the target's use of the CPU, in the forms that its logs hold.

#include <map>
#include <vector>

#include "inject/spool/records.h"
#include "record/sampling/observations.h"
#include "storage/trace_file/trace_writer.h"

namespace gpuprof::record {

/// A sample, a stretch of a thread's state, or a loss. In its Event, `process` is the sampler's
/// number and not a serial. Then, for a sample: its frames' numbers, innermost first.
struct CpuRecord {
  spool::RecordHeader header{spool::RecordType::kCpuEvent, 0};
  sampling::CpuEvent::Kind kind{};
  uint32_t cpu = 0;
  uint32_t lost = 0;
};

/// The stack of a CUDA call. Then: its frames' numbers.
struct CallStackRecord {
  spool::RecordHeader header{spool::RecordType::kCallStack, 0};
  /// The low half.
  uint32_t correlation = 0;
};

/// `frames` are innermost first.
void write_stack(storage::TraceWriter& writer, const Kind& kind, CallchainId id,
                 std::span<StackFrame> frames);

/// The sampler's processes and threads, and the frames of all stacks. It is part of the catalog.
class CpuFacts {
 public:
  struct Process {
    sampling::SeenProcess seen;
    std::map<int32_t, StringId> thread_names;
  };

  /// False if the record is damaged.
  bool define(std::string_view record, StringPool& strings);

  /// By the sampler's number.
  const std::map<uint32_t, Process>& processes() const { return processes_; }

  /// Frames are numbered in the order of their definitions.
  size_t frame_count() const { return frames_.size(); }
  /// Replaces `out` with the frames whose numbers are in `bytes`. False if one is unknown.
  bool read_stack(std::string_view bytes, std::vector<StackFrame>& out) const;

 private:
  std::map<uint32_t, Process> processes_;
  std::vector<StackFrame> frames_;
};

}  // namespace gpuprof::record
