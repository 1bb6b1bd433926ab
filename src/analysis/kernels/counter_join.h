#pragma once

#include <span>
#include <vector>

#include "analysis/kernels/occupancy.h"
#include "model/kernel_counters.h"
#include "model/trace.h"

namespace gpuprof::analysis {

/// Stores the counters on the trace, one for each kernel and shape, and notes there what does not
/// fit it. The trace must have been loaded with kKernelDetails.
void join_counters(Trace& trace, std::vector<KernelCounters> launches);

/// For counters that are read alone: a trace that has them, and no events.
Trace trace_of_counters(std::vector<KernelCounters> launches);
bool has_only_counters(const Trace& trace);

/// Longest first. Empty if none were joined.
std::span<const KernelCounters> counters_of(const Trace& trace);

/// The trace's name for the kernel, if it has it.
std::string measured_name(const KernelCounters& counters);

LaunchShape shape_of(const KernelCounters& counters);
/// Ours, from the launch's shape. `waves` is zero if the file does not give the number of SMs.
std::optional<Occupancy> occupancy_of(const KernelCounters& counters);

}  // namespace gpuprof::analysis
