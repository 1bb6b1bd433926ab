#pragma once

#include <span>

#include "analysis/core/intervals.h"
#include "model/trace.h"

namespace gpuprof::analysis {

/// When a GPU or stream did each kind of work. Memsets run as kernels do, so they are compute.
struct Utilization {
  /// From the start of the first operation to the end of the last.
  Interval span = Interval::nothing();
  IntervalSet busy;
  IntervalSet compute;
  IntervalSet copy;
  IntervalSet communication;
};

Utilization measure_utilization(const Trace& trace, std::span<const OpId> ops);

inline constexpr auto kBusyKinds =
    std::to_array<std::string_view>({"compute", "communication", "copy"});

/// Splits the busy time. A moment with several kinds of work goes to the first of them.
std::array<Nanos, kBusyKinds.size()> busy_by_kind(const Utilization& use);

}  // namespace gpuprof::analysis
