#pragma once

#include <string>

#include "analysis/core/analysis.h"

namespace gpuprof::output {

using analysis::Analysis;

/// A range's structured payload, for a format that repeats it in each event. A long registered
/// string is given whole in the first event that has it. Later ones give its start, and that
/// event's time.
std::string payload_text(const Analysis& analysis, const Range& range);

}  // namespace gpuprof::output
