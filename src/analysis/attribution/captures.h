#pragma once

#include "analysis/attribution/attribution.h"

namespace gpuprof::analysis {

/// Says which ranges were open when the graph node behind an operation was captured.
class Captures {
 public:
  Captures(const Trace& trace, const Launches& launches, const Attribution& attribution);

  /// Rows of Trace::captured_ranges, outermost first. They go below the ranges of the graph's
  /// launch, so any that those repeat, such as the step in which it was captured, are left out.
  std::span<const uint32_t> of(OpId op) const {
    return index_of(op) < paths_.size() ? paths_[op] : std::span<const uint32_t>();
  }

 private:
  /// Each node's, one after another.
  std::vector<uint32_t> rows_;
  /// Empty if the trace has no captured ranges.
  IdVector<OpId, std::span<const uint32_t>> paths_;
};

}  // namespace gpuprof::analysis
