#pragma once

#include <string>
#include <string_view>

#include "analysis/compare/budget.h"

namespace gpuprof::analysis {

/// Reads a budget's TOML, which docs/ci.md describes. A mistake throws, with `path` and its line.
Budget parse_budget(std::string_view text, const std::string& path);

}  // namespace gpuprof::analysis
