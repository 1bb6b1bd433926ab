#include "analysis/pytorch/operator_cost.h"

#include <cmath>
#include <map>

#include "base/text/text.h"

namespace gpuprof::analysis {
namespace {

/// An operator's arguments. One that is missing reads as no tensor.
class Operands {
 public:
  explicit Operands(std::span<const OperatorInput> inputs) : inputs_(inputs) {}

  const OperatorInput& operator[](size_t i) const {
    static const OperatorInput kMissing;
    return i < inputs_.size() ? inputs_[i] : kMissing;
  }
  /// A list of one value stands for that value in each dimension.
  std::optional<int64_t> value(size_t i, size_t dimension = 0) const {
    const auto& values = (*this)[i].values;
    if (!values || (values->size() != 1 && dimension >= values->size())) return std::nullopt;
    return (*values)[values->size() == 1 ? 0 : dimension];
  }

 private:
  std::span<const OperatorInput> inputs_;
};

/// Zero for what is no tensor.
double elements_of(const TensorShape& shape) {
  double count = shape.empty() ? 0 : 1;
  for (const int64_t size : shape) count *= static_cast<double>(size);
  return count;
}

void cost_matmul(const Operands& in, size_t first, OperatorCost& cost) {
  const TensorShape& a = in[first].shape;
  const TensorShape& b = in[first + 1].shape;
  if (a.size() < 2 || a.size() != b.size() || a.back() != b[b.size() - 2]) return;
  TensorShape sizes = a;
  sizes.push_back(b.back());
  TensorShape product = a;
  product.back() = b.back();
  cost.shapes = shape_text(sizes);
  cost.type = in[first].type;
  cost.flops = 2 * elements_of(sizes);
  // A product of 8-bit factors is stored in at least 16.
  cost.elements = elements_of(a) + elements_of(b) + (first > 0 ? elements_of(in[0].shape) : 0) +
                  elements_of(product) * (cost.type.bytes == 1 ? 2 : 1);
  cost.tiled_sizes.assign(sizes.end() - 3, sizes.end());
}

/// Each weight meets each position of the output, or if transposed, of the input.
double convolution_flops(const TensorShape& weight, const TensorShape& positions) {
  if (weight.size() < 3 || weight.size() != positions.size() || positions[1] != weight[0]) return 0;
  return 2 * elements_of(positions) * elements_of({weight.begin() + 1, weight.end()});
}

/// Empty if the trace lacks the arguments.
TensorShape convolution_output(const Operands& in) {
  enum : size_t { kStride = 3, kPadding, kDilation, kTransposed, kOutputPadding, kGroups };
  const TensorShape& input = in[0].shape;
  const TensorShape& weight = in[1].shape;
  if (weight.size() < 3 || input.size() != weight.size() || !in.value(kTransposed)) return {};
  const bool is_transposed = in.value(kTransposed) != 0;
  const auto real = [](std::optional<int64_t> value) {
    return value ? static_cast<double>(*value) : NAN;
  };
  std::vector<double> sizes = {
      real(input[0]), is_transposed ? real(weight[1]) * real(in.value(kGroups)) : real(weight[0])};
  for (size_t i = 0; i + 2 < input.size(); ++i) {
    const double stride = real(in.value(kStride, i));
    const double edge =
        real(in.value(kDilation, i)) * (real(weight[i + 2]) - 1) - 2 * real(in.value(kPadding, i));
    sizes.push_back(is_transposed ? (real(input[i + 2]) - 1) * stride + edge +
                                        real(in.value(kOutputPadding, i)) + 1
                                  : std::floor((real(input[i + 2]) - edge - 1) / stride) + 1);
  }
  if (!std::ranges::all_of(sizes, [](double size) { return size >= 1 && size < 1e15; })) return {};
  return mapped(sizes, [](double size) { return static_cast<int64_t>(size); });
}

void cost_convolution(const Operands& in, const TensorShape& known_output, OperatorCost& cost) {
  constexpr size_t kTransposed = 6;
  const TensorShape& input = in[0].shape;
  const TensorShape& weight = in[1].shape;
  TensorShape output = convolution_output(in);
  if (output.empty()) output = known_output;
  if (output.size() != input.size() || input.size() < 3) return;
  // Without the argument, only a convolution that does not enlarge its input is taken for plain.
  if (!in.value(kTransposed) && output.back() > input.back()) return;
  cost.flops = convolution_flops(weight, in.value(kTransposed).value_or(0) != 0 ? input : output);
  if (cost.flops == 0) return;
  cost.elements = elements_of(input) + elements_of(weight) + elements_of(output);
  cost.tiled_sizes = {input[1], output[1]};
}

void cost_convolution_backward(const Operands& in, OperatorCost& cost) {
  enum : size_t { kTransposed = 7, kOutputMask = 10 };
  const auto& mask = in[kOutputMask].values;
  if (!mask || mask->size() < 2 || !in.value(kTransposed)) return;
  const TensorShape& gradient = in[0].shape;
  const TensorShape& input = in[1].shape;
  const double gradients = ((*mask)[0] != 0 ? 1 : 0) + ((*mask)[1] != 0 ? 1 : 0);
  cost.flops =
      gradients * convolution_flops(in[2].shape, in.value(kTransposed) != 0 ? input : gradient);
  if (cost.flops == 0 || input.size() != gradient.size()) return;
  cost.elements =
      elements_of(gradient) + gradients * (elements_of(input) + elements_of(in[2].shape));
  cost.tiled_sizes = {input[1], gradient[1]};
}

/// The backward operators take the output's gradient first. `causal` is that argument's place.
void cost_attention(const Operands& in, bool is_backward, size_t causal, OperatorCost& cost) {
  const size_t first = is_backward ? 1 : 0;
  const TensorShape& query = in[first].shape;
  const TensorShape& key = in[first + 1].shape;
  const TensorShape& value = in[first + 2].shape;
  if (query.size() != 4 || key.size() != 4 || value.size() != 4) return;
  const double scores = elements_of({query[0], query[1], query[2], key[2]});
  // Backward works the scores out again, and has two products for each of forward's.
  cost.flops = 2 * scores *
               ((is_backward ? 3 : 1) * static_cast<double>(query[3]) +
                (is_backward ? 2 : 1) * static_cast<double>(value[3]));
  cost.elements =
      (is_backward ? 2 : 1) * (elements_of(query) + elements_of(key) + elements_of(value) +
                               elements_of({query[0], query[1], query[2], value[3]}));
  cost.shapes = fmt::format("{}, {}", shape_text(query), shape_text(key));
  if (in.value(causal) == 1 && query[2] == key[2]) cost.needed_share = 0.5;
}

/// Reads its first `reads` arguments, and writes what they broadcast to.
void cost_elementwise(const Operands& in, size_t reads, bool is_predicate, OperatorCost& cost) {
  TensorShape result;
  for (size_t i = 0; i < reads; ++i) {
    const TensorShape& shape = in[i].shape;
    if (shape.size() > result.size())
      result.insert(result.begin(), shape.size() - result.size(), 1);
    for (size_t back = 1; back <= shape.size(); ++back) {
      if (int64_t& size = result[result.size() - back]; size == 1)
        size = shape[shape.size() - back];
    }
    if (!shape.empty() && in[i].type.bytes > cost.type.bytes) cost.type = in[i].type;
  }
  const auto share = [&](int bytes) {
    return bytes == 0 || cost.type.bytes == 0 ? 1.0 : 1.0 * bytes / cost.type.bytes;
  };
  // A predicate's result is smaller than its input by a factor that needs the type.
  if (is_predicate && cost.type.bytes == 0) return;
  for (size_t i = 0; i < reads; ++i)
    cost.elements += elements_of(in[i].shape) * share(in[i].type.bytes);
  cost.elements += elements_of(result) * share(is_predicate ? 1 : 0);
}

void cost_copy(const Operands& in, OperatorCost& cost) {
  const int from = in[1].type.bytes;
  cost.elements = elements_of(in[0].shape) +
                  elements_of(in[1].shape) *
                      (from == 0 || cost.type.bytes == 0 ? 1.0 : 1.0 * from / cost.type.bytes);
}

enum class Formula : uint8_t {
  kMatmul,
  /// Matrix products whose FLOPs are not worked out.
  kOtherProducts,
  kConvolution,
  kConvolutionBackward,
  kAttention,
  kAttentionBackward,
  kNormalization,
  kMap,
  kPredicate,
  kFill,
  kCopy,
};

struct FormulaUse {
  Formula formula;
  /// A matmul's first factor, attention's is_causal, the tensors of the first one's size that a
  /// normalisation reads and writes, or the arguments that an elementwise operator reads.
  size_t number;
  /// Without "aten::", and without the "_" of those that work in place.
  std::string_view names;
};

constexpr auto kFormulaUses = std::to_array<FormulaUse>({
    {Formula::kMatmul, 0, "mm bmm _scaled_mm _int_mm"},
    {Formula::kMatmul, 1, "addmm baddbmm _addmm_activation"},
    {Formula::kOtherProducts, 0,
     "_cudnn_rnn _cudnn_rnn_backward miopen_rnn miopen_rnn_backward mkldnn_rnn_layer "
     "mkldnn_rnn_layer_backward _grouped_mm _scaled_grouped_mm"},
    {Formula::kConvolution, 0, "convolution _convolution"},
    {Formula::kConvolutionBackward, 0, "convolution_backward"},
    {Formula::kAttention, 4,
     "_scaled_dot_product_flash_attention _scaled_dot_product_flash_attention_for_cpu"},
    {Formula::kAttention, 6,
     "_scaled_dot_product_efficient_attention _scaled_dot_product_cudnn_attention"},
    {Formula::kAttentionBackward, 7, "_scaled_dot_product_flash_attention_for_cpu_backward"},
    {Formula::kAttentionBackward, 11,
     "_scaled_dot_product_flash_attention_backward "
     "_scaled_dot_product_efficient_attention_backward"},
    {Formula::kAttentionBackward, 14, "_scaled_dot_product_cudnn_attention_backward"},
    {Formula::kNormalization, 2,
     "native_layer_norm native_batch_norm _native_batch_norm_legit "
     "_native_batch_norm_legit_no_training cudnn_batch_norm miopen_batch_norm native_group_norm "
     "_fused_rms_norm _softmax _log_softmax"},
    {Formula::kNormalization, 3,
     "native_layer_norm_backward native_batch_norm_backward cudnn_batch_norm_backward "
     "miopen_batch_norm_backward native_group_norm_backward _fused_rms_norm_backward "
     "_softmax_backward_data _log_softmax_backward_data"},
    {Formula::kMap, 1,
     "abs neg exp log log1p sqrt rsqrt reciprocal sin cos erf tanh sigmoid relu leaky_relu elu "
     "gelu "
     "silu mish hardtanh hardswish hardsigmoid softplus clamp clamp_min clamp_max threshold"},
    {Formula::kMap, 2,
     "add sub rsub mul div pow maximum minimum lerp masked_fill threshold_backward gelu_backward "
     "silu_backward tanh_backward sigmoid_backward leaky_relu_backward hardtanh_backward "
     "hardswish_backward native_dropout_backward"},
    {Formula::kMap, 3, "addcmul addcdiv where"},
    {Formula::kPredicate, 2, "eq ne lt le gt ge"},
    {Formula::kFill, 0, "fill zero"},
    {Formula::kCopy, 0, "copy"},
});

const FormulaUse* formula_for(std::string_view name) {
  static const auto kByName = [] {
    std::map<std::string, const FormulaUse*, std::less<>> uses;
    for (const FormulaUse& use : kFormulaUses) {
      for (const std::string& each : split(use.names, ' ')) uses["aten::" + each] = &use;
    }
    return uses;
  }();
  if (name.ends_with('_')) name.remove_suffix(1);
  const auto found = kByName.find(name);
  return found == kByName.end() ? nullptr : found->second;
}

OperatorClass apply_formula(const FormulaUse& use, const Operands& in, const TensorShape& output,
                            OperatorCost& cost) {
  switch (use.formula) {
    case Formula::kMatmul: cost_matmul(in, use.number, cost); return OperatorClass::kMatmul;
    case Formula::kOtherProducts: return OperatorClass::kMatmul;
    case Formula::kConvolution:
      cost_convolution(in, output, cost);
      return OperatorClass::kConvolution;
    case Formula::kConvolutionBackward:
      cost_convolution_backward(in, cost);
      return OperatorClass::kConvolution;
    case Formula::kAttention:
    case Formula::kAttentionBackward:
      cost_attention(in, use.formula == Formula::kAttentionBackward, use.number, cost);
      return OperatorClass::kAttention;
    case Formula::kNormalization:
      cost.elements = static_cast<double>(use.number) * elements_of(in[0].shape);
      return OperatorClass::kNormalization;
    case Formula::kMap:
    case Formula::kPredicate:
      cost_elementwise(in, use.number, use.formula == Formula::kPredicate, cost);
      break;
    case Formula::kFill: cost.elements = elements_of(in[0].shape); break;
    case Formula::kCopy: cost_copy(in, cost); break;
  }
  return OperatorClass::kElementwise;
}

}  // namespace

std::string_view label(OperatorClass kind) {
  constexpr std::array<std::string_view, 6> kLabels = {"",          "matmul",        "convolution",
                                                       "attention", "normalization", "elementwise"};
  return kLabels.at(static_cast<size_t>(kind));
}

std::optional<ConvolutionShapes> convolution_behind(std::string_view name,
                                                    std::span<const OperatorInput> inputs) {
  const Operands in(inputs);
  if (name == "aten::convolution_backward") return {{{in[1].shape, in[2].shape}, in[0].shape}};
  if (name == "aten::cudnn_convolution_backward")
    return {{{in[0].shape, in[2].shape}, in[1].shape}};
  return std::nullopt;
}

OperatorCost cost_of_operator(std::string_view name, std::span<const OperatorInput> inputs,
                              const TensorShape& convolution_output) {
  constexpr size_t kMostShapes = 3;
  OperatorCost cost;
  std::vector<std::string> shapes;
  for (const OperatorInput& input : inputs) {
    // A tensor with no dimensions does not decide the type of a result.
    if (cost.type.name.empty() || (shapes.empty() && !input.shape.empty())) cost.type = input.type;
    if (!input.shape.empty() && shapes.size() < kMostShapes)
      shapes.push_back(shape_text(input.shape));
  }
  cost.shapes = join(shapes, ", ");
  if (const FormulaUse* use = formula_for(name))
    cost.kind = apply_formula(*use, Operands(inputs), convolution_output, cost);
  // No tensor is this large, so the file is wrong.
  constexpr double kAbsurd = 1e18;
  if (cost.flops > kAbsurd || cost.elements > kAbsurd) cost.flops = cost.elements = 0;
  return cost;
}

}  // namespace gpuprof::analysis
