#pragma once

#include <string>

#include "model/trace.h"
#include "output/tables/format.h"

namespace gpuprof::output {

/// What the counters are of.
std::string counters_verdict(const Trace& trace);

/// What limits each kernel that has counters. It is all that `analyze` can say without a trace.
void write_kernel_limits(const Trace& trace, const FormatOptions& options, Sink& sink);

}  // namespace gpuprof::output
