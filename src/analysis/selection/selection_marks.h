#pragma once

#include "analysis/selection/selection.h"

// What the names and numbers of a selection stand for in a trace. Each function marks the items
// that match any wanted value, or all if none is wanted. It throws for a value that matches no
// item, since that is more often a typo than a question.

namespace gpuprof::analysis {

inline constexpr int64_t kNoRank = INT64_MAX;

/// What a process without a rank counts as: 0 if no other is that, and else kNoRank.
int64_t rank_of_unranked(const Trace& trace);

IdVector<GpuId, char> mark_devices(const Trace& trace, const std::vector<int64_t>& numbers);
IdVector<ProcessId, char> mark_processes(const Trace& trace, const Selection& selection);
IdVector<StreamId, char> mark_streams(const Trace& trace, const Selection& selection);

/// A region can be named as it is in the trace, as `regions` shows it, or as nsys's reports do.
IdVector<RangeId, char> mark_regions(const Trace& trace, const std::vector<std::string>& patterns,
                                     std::string_view flag);

/// Empty if no kernel is asked for.
IdVector<StringId, char> mark_kernel_names(const Trace& trace,
                                           const std::vector<std::string>& patterns);

}  // namespace gpuprof::analysis
