#pragma once

#include <cstdint>

#include "analysis/compare/comparison.h"
#include "output/timeline/formats.h"

namespace gpuprof::output {

/// Mail refuses more, and a browser needs some 20 times as much memory.
inline constexpr uint64_t kLargestHandyPage = 25'000'000;

/// One HTML file with the overview, timeline and tables. `analysis` should fold numbered names.
void write_trace_page(const Analysis& analysis, const ExportOptions& options, Sink& sink);

inline constexpr ExportFormat kPageFormat{"html", ".html", write_trace_page};

void write_comparison_page(const analysis::Comparison& comparison, Sink& sink);

}  // namespace gpuprof::output
