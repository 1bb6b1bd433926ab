#pragma once

// What a range is to PyTorch, by the names that its profiler, emit_nvtx, nsys and gpuprof give.

#include "analysis/attribution/range_index.h"

namespace gpuprof::analysis {

/// How PyTorch's profiler starts the name of a module's call.
inline constexpr std::string_view kTracedModulePrefix = "nn.Module: ";

enum class PytorchRole : uint8_t {
  kOther,
  kOperator,
  /// A node of autograd's graph, or the engine's range around one.
  kBackwardNode,
  kModule,
  /// Backward work of the module that it is named after.
  kModuleBackward,
  kLoader,
  kBackwardPass,
  kOptimizer,
  kCompiling,
};

/// "aten::mm, seq = 3, sizes = [[2, 2], [2, 2]]" gives "aten::mm", and the engine's
/// "autograd::engine::evaluate_function: MmBackward0" gives "MmBackward0".
std::string_view operator_name(std::string_view range_name);

/// Autograd's number in a name from emit_nvtx.
std::optional<int64_t> sequence_number(std::string_view range_name);

class PytorchRoles {
 public:
  explicit PytorchRoles(const Trace& trace);

  /// False if no range can have a role.
  bool any() const { return !by_name_.empty(); }
  PytorchRole of(StringId name, StringId domain) const;
  PytorchRole of(const Range& range) const { return of(range.name, range.domain); }
  bool has(PytorchRole role) const { return (seen_ >> index_of(role) & 1) != 0; }

  /// The outermost operator that holds the range or is it, which is the one that the program
  /// called. Or kNone.
  RangeId called_operator(const RangeIndex& index, RangeId range) const;

 private:
  const Trace& trace_;
  /// In any domain but gpuprof's own.
  IdVector<StringId, PytorchRole> by_name_;
  StringId phases_ = trace_.strings.find(kPytorchDomain);
  StringId backward_ = trace_.strings.find(kPytorchBackwardDomain);
  uint32_t seen_ = 0;
};

}  // namespace gpuprof::analysis
