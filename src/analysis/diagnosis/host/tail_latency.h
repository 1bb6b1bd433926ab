#pragma once

#include "analysis/diagnosis/finding.h"

namespace gpuprof::analysis {

/// A finding for each repeated range of which a few instances after `from` are far slower than the
/// rest. They have their origins, and no saving of elapsed time.
std::vector<Finding> find_long_tails(const Analysis& analysis, Nanos from);

}  // namespace gpuprof::analysis
