#pragma once

#include <cstdint>

#include "analysis/compare/comparison.h"
#include "output/timeline/formats.h"

namespace gpuprof::output {

void warn_if_page_is_large(uint64_t size);

/// One HTML file with the overview, timeline and tables. `analysis` should fold numbered names.
void write_trace_page(const Analysis& analysis, const ExportOptions& options, Sink& sink);

void write_comparison_page(const analysis::Comparison& comparison, Sink& sink);

}  // namespace gpuprof::output
