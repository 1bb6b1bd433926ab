#include "analysis/kernels/kernel_traits.h"

#include <array>
#include <span>

#include "base/text/text.h"
#include "model/names/names.h"

namespace gpuprof::analysis {
namespace {

/// A label, and the space-separated parts of a name that suggest it. The first match wins.
struct NameHint {
  std::string_view label;
  std::string_view parts;
};

constexpr auto kKindHints = std::to_array<NameHint>({
    {"attention", "flash fmha attention attn sdpa"},
    {"layout", "nchwtonhwc nhwctonchw transpose permute reformat catarray im2col"},
    {"convolution",
     "fprop dgrad wgrad winograd conv2d conv3d convolve convolution depthwise _conv_ cudnn_ "
     "implicit_gemm"},
    {"gemm", "gemm gemv nvjet matmul triton_mm triton_tem splitkreduce"},
    {"normalization",
     "layer_norm layernorm batch_norm batchnorm bn_fw bn_bw rmsnorm rms_norm groupnorm group_norm"},
    {"softmax", "softmax"},
    {"pooling", "pool"},
    {"fft", "fft"},
    {"sort", "sort topk"},
    {"optimizer", "adam multi_tensor_apply"},
    {"indexing", "embedding gather scatter index"},
    {"reduction", "reduce triton_red triton_per"},
    {"elementwise", "elementwise pointwise triton_poi eltwise"},
});

constexpr auto kTypeHints = std::to_array<NameHint>({
    {"fp4", "e2m1 fp4"},
    {"fp8", "e4m3 e5m2 fp8 float8"},
    {"bf16", "bf16 bfloat16 nvjet_t"},
    {"tf32", "tf32"},
    {"int8", "int8 i8i8 i8816 i16832 imma igemm icudnn"},
    // Beside hmma, 884 and 16816, an "fp32" or "s" is the accumulator's type.
    {"fp16", "f16 fp16 half h884 h1688 h16816 hgemm hcudnn hmma s884 s16816 nvjet_h"},
    {"tf32", "s1688 nvjet_s"},
    {"fp64", "dgemm dgemv d884 f64 fp64 <double double, double> double* doubleconst*"},
    {"fp32", "sgemm scudnn f32 fp32 <float float, float> float* floatconst*"},
});

std::optional<std::string_view> first_hint(std::string name, std::span<const NameHint> hints) {
  // Words that hold a hint by chance, as in a mangled name's types.
  for (const std::string_view word : {"reduced", "fbgemm", "pooled", "mempool", "hadam"}) {
    for (size_t at = 0; (at = name.find(word, at)) != std::string::npos;)
      name[at + word.size() / 2] = ' ';
  }
  for (const NameHint& hint : hints) {
    for (const std::string& part : split(hint.parts, ' ')) {
      if (contains(name, part)) return hint.label;
    }
  }
  return std::nullopt;
}

/// For a program's own kernels. These are too short to look for within other words.
bool names_elementwise_work(std::string_view base_name) {
  return std::ranges::any_of(words_of_name(base_name), [](const std::string& word) {
    return is_one_of(
        word, {"add", "sub", "subtract", "mul", "div", "scale", "bias", "axpy", "saxpy", "daxpy",
               "relu", "gelu", "silu", "sigmoid", "tanh", "clamp", "square", "sqrt", "dropout"});
  });
}

bool is_from_library(const std::string& name, const std::string& base_name) {
  for (const std::string& prefix : split(
           "maxwell_ volta_ turing_ ampere_ hopper_ sm5 sm6 sm7 sm8 sm9 sm1 trt_ nvjet magma_ "
           "gemv2 gemvn gemmsn gemmk1 implicit_convolve explicit_convolve flash_fwd flash_bwd fmha",
           ' ')) {
    if (base_name.starts_with(prefix)) return true;
  }
  return contains_any(name, {"cudnn", "cublas", "cutlass", "xmma", "cufft", "cusparse", "cusolver",
                             "flash::", "cub::", "internal::gemvx"});
}

}  // namespace

KernelTraits infer_kernel_traits(std::string_view demangled_name) {
  // Parameters name only types, such as a ReducedDivisor.
  const std::string name = to_lower(without_parameters(demangled_name));
  const std::string base_name = to_lower(kernel_base_name(demangled_name));
  KernelTraits traits;
  traits.is_tuned = is_from_library(name, base_name);
  traits.is_fused = base_name.starts_with("triton_") ||
                    contains_any(name, {"fused", "fusion", "__myl_", "generatednativepointwise"});
  if (is_communication_kernel(demangled_name)) traits.kind = "communication";
  // The function's own name says more than those of its template arguments.
  if (!traits.kind) traits.kind = first_hint(base_name, kKindHints);
  if (!traits.kind) traits.kind = first_hint(name, kKindHints);
  if (!traits.kind && names_elementwise_work(kernel_base_name(demangled_name)))
    traits.kind = "elementwise";
  // NVIDIA's demangler writes "double *", and GCC's "double const*".
  std::string types = to_lower(demangled_name);
  std::erase(types, ' ');
  traits.data_type = first_hint(types, kTypeHints);

  if (!traits.multiplies()) return traits;
  const bool names_tensor_cores =
      contains_any(name, {"tensorop", "_tensor", "wmma", "hmma", "imma", "gmma", "884", "1688",
                          "16816", "8816", "16832", "nvjet", "flash", "fmha", "tf32"});
  const bool names_plain_cores = contains_any(name, {"ffma", "simt", "dp4a"});
  if (names_tensor_cores || names_plain_cores || contains_any(name, {"sgemm", "scudnn", "gemv"}))
    traits.uses_tensor_cores = names_tensor_cores && !names_plain_cores;
  return traits;
}

bool waits_for_other_gpus(std::string_view demangled_name) {
  if (demangled_name.starts_with("triton_") && contains(demangled_name, "_fused_")) return false;
  const std::string words = " " + join(words_of_name(kernel_base_name(demangled_name)), " ") + " ";
  // A fused kernel counts as compute, and waits all the same.
  const bool is_fused = contains_any(words, {" gemm ", " matmul "}) &&
                        contains_any(words, {" all", " reduce scatter ", " reducescatter"});
  return is_communication_kernel(demangled_name) || is_fused ||
         contains_any(words, {" barrier kernel ", " multi gpu barrier ", " wait signal "});
}

}  // namespace gpuprof::analysis
