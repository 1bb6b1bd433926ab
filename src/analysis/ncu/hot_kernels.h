#pragma once

#include <vector>

#include "analysis/diagnosis/diagnosis.h"
#include "analysis/ncu/ncu_command.h"

namespace gpuprof::analysis {

struct HotKernel {
  StringId name{};
  StringId short_name{};
  Summary time = {};
  double percent_of_kernel_time = 0;
  KernelTraits traits = {};
  /// A typical launch from the steady state.
  OpId example{};
  /// Profiles that launch with Nsight Compute.
  NcuCommand ncu = {};
};

/// The fewest kernels that make up 80% of the kernel time, longest first.
std::vector<HotKernel> find_hot_kernels(const Trace& trace, const Launches& launches,
                                        const Diagnosis& diagnosis);

}  // namespace gpuprof::analysis
