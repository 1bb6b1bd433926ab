#pragma once

#include <string>

#include "analysis/compare/digest.h"

namespace gpuprof::output {

/// A budget file that the trace passes with `headroom` percent to spare. It must not be empty.
std::string starting_budget(const analysis::Digest& digest, double headroom);

}  // namespace gpuprof::output
