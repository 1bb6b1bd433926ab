#pragma once

#include "analysis/core/analysis.h"
#include "base/output.h"
#include "output/timeline/formats.h"

namespace gpuprof::output {

/// The Trace Event Format that Perfetto and chrome://tracing read.
void write_chrome_json(const Analysis& analysis, const ExportOptions& options, Sink& sink);

/// Nanoseconds as the format's fractional microseconds.
void append_microseconds(std::string& out, Nanos time);

/// The names of the ranges, as a JSON array.
void append_range_names(std::string& out, const Trace& trace, const std::vector<RangeId>& ranges);

}  // namespace gpuprof::output
