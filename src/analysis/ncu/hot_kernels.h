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
  /// Set for a graph that was traced as a whole, and so stands for its kernels.
  std::optional<uint32_t> graph = std::nullopt;

  /// A graph's has its id.
  std::string full_name(const Trace& trace) const {
    return graph ? fmt::format("[CUDA graph {}]", *graph) : std::string(trace.strings[name]);
  }
};

/// The fewest kernels and whole graphs that make up 80% of their time, longest first.
std::vector<HotKernel> find_hot_kernels(const Trace& trace, const Launches& launches,
                                        const Diagnosis& diagnosis);

}  // namespace gpuprof::analysis
