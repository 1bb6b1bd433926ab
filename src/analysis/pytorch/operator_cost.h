#pragma once

// The arithmetic and the memory traffic that an operator needs, from its inputs. FLOPs are counted
// as torch.utils.flop_counter does: two for each multiply-add of a matrix product, and no others.

#include <span>

#include "analysis/pytorch/operator_inputs.h"

namespace gpuprof::analysis {

enum class OperatorClass : uint8_t {
  /// It has no formula. That includes those, such as aten::linear, that call one which has.
  kOther,
  kMatmul,
  kConvolution,
  kAttention,
  kNormalization,
  kElementwise,
};

/// Empty for kOther.
std::string_view label(OperatorClass kind);

inline bool multiplies(OperatorClass kind) {
  return kind != OperatorClass::kOther && kind <= OperatorClass::kAttention;
}

struct OperatorCost {
  OperatorClass kind = OperatorClass::kOther;
  /// A matrix product's is MxKxN, after its batch if it has one. Others list their tensors.
  std::string shapes = {};
  DataType type = {};
  /// These two are zero if they are not known.
  double flops = 0;
  /// Each input read once and each output written once, in elements of `type`.
  double elements = 0;
  /// The part of `flops` that a kernel cannot skip, which is about half with a causal mask.
  double needed_share = 1;
  /// M, K and N of a matrix product, or a convolution's channels in and out.
  TensorShape tiled_sizes = {};
};

/// A convolution's input and weight, and its output.
struct ConvolutionShapes {
  std::pair<TensorShape, TensorShape> inputs;
  TensorShape output;
};

/// What a convolution's backward operator tells of the forward one. Nothing for other operators.
std::optional<ConvolutionShapes> convolution_behind(std::string_view name,
                                                    std::span<const OperatorInput> inputs);

/// `convolution_output` serves where the trace lacks the stride and padding. It may be empty.
OperatorCost cost_of_operator(std::string_view name, std::span<const OperatorInput> inputs,
                              const TensorShape& convolution_output = {});

}  // namespace gpuprof::analysis
