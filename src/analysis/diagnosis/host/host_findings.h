#pragma once

#include "analysis/diagnosis/finding.h"
#include "analysis/diagnosis/host/host_account.h"

namespace gpuprof::analysis {

/// The findings of a Python or PyTorch program with no GPU work, with their savings and origins,
/// and `tails` among them. The costliest first.
std::vector<Finding> find_host_faults(const Analysis& analysis, const HostAccount& account,
                                      const std::optional<Steps>& steps,
                                      std::vector<Finding> tails);

}  // namespace gpuprof::analysis
