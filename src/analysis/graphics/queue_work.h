#pragma once

#include "analysis/attribution/range_index.h"
#include "analysis/core/intervals.h"

namespace gpuprof::analysis {

/// A workload or a label on a queue of Vulkan or OpenGL, with the place that it has among the
/// regions.
struct QueueSpan {
  static constexpr uint32_t kNoParent = UINT32_MAX;

  Interval time;
  ProcessId process{};
  /// A Vulkan label's place is its name, below its parent's or else below `range`. Any other span's
  /// is `range` itself.
  StringId label{};
  uint32_t parent = kNoParent;
  RangeId range = kNone<RangeId>;
  bool is_label = false;
  /// Where it is stored.
  const Kind* kind = nullptr;
  uint32_t row = 0;
};

struct QueueWork {
  /// A span comes after its parent.
  std::vector<QueueSpan> spans;
  /// For each queue, the time that it was at work, in order, each stretch with its innermost span.
  /// A label that reaches over several submissions does not get the time between them.
  std::vector<std::vector<std::pair<Interval, uint32_t>>> queues;
};

/// The trace must have kGraphics.
QueueWork find_queue_work(const Trace& trace, const RangeIndex& index);

/// For each row of queue work, whether it lies within one of the marked ranges. With `by_name`, a
/// Vulkan label also counts as one of them if it has the name of one.
PerKind<std::vector<bool>> select_queue_work(const Trace& trace, const RangeIndex& index,
                                             const IdVector<RangeId, char>& marked, bool by_name);

/// When any queue of the process was at work.
IntervalSet graphics_busy_time(const Trace& trace, ProcessId process);

}  // namespace gpuprof::analysis
