#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/kernels/kernel_traits.h"
#include "model/trace.h"

namespace gpuprof::analysis {

/// How to profile one launch with Nsight Compute.
struct NcuCommand {
  /// Safe to paste into a shell. Nothing if ncu cannot profile the kernel.
  std::optional<std::string> line;
  /// It picks that very launch, if the program launches in the same order again. Otherwise it
  /// picks some launch of the same kernel.
  bool is_exact = false;
  /// What to know before running it, or why there is none.
  std::vector<std::string> notes;
  /// The words of `line` between ncu and the program.
  std::vector<std::string> options = {};
};

/// One for each launch. If `trace` is a selection, launches are counted in its `whole`.
std::vector<NcuCommand> ncu_commands(const Trace& trace, std::span<const OpId> launches);

/// A regular expression for one kernel's demangled name, both as GCC's demangler spells it, which
/// PyTorch's traces have, and as NVIDIA's does, which ncu compares:
///
///     void (anonymous namespace)::k<4, true, f()::{lambda(int)#1}>(float const*, int)
///     void <unnamed>::k<(int)4, (bool)1, f()::[lambda(int) (instance 1)]>(const float *, T4)
///
/// A template's parameters only repeat its arguments, so they are left out unless `is_overloaded`.
std::string signature_regex(std::string_view demangled, bool is_overloaded = false);

}  // namespace gpuprof::analysis
