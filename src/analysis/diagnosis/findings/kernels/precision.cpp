#include "analysis/diagnosis/findings/kernels/kernel_fault.h"
#include "base/text/text.h"

namespace gpuprof::analysis::rules {
namespace {

/// How much faster the GPU's peak is in the type that the kernel could use.
double peak_ratio(const KernelVariant& kernel) {
  const KernelTraits& traits = *kernel.traits;
  const GpuLimits& gpu = *kernel.limits;
  if (gpu.fp32_rate == 0) return 0;
  if (traits.data_type == "fp64") {
    constexpr double kPoorAtFp64 = 16;
    const double ratio = gpu.fp64_rate > 0 ? gpu.fp32_rate / gpu.fp64_rate : 0;
    return ratio >= kPoorAtFp64 ? ratio : 0;
  }
  // A program's own kernel needs a library, or tuning, before it needs another type.
  if (!traits.is_tuned) return 0;
  const bool uses_tf32 = traits.data_type == "tf32" || traits.uses_tensor_cores == true;
  if (traits.data_type != "tf32" && traits.data_type != "fp32") return 0;
  const double now = uses_tf32 ? gpu.tf32_tensor_rate : gpu.fp32_rate;
  return now > 0 ? gpu.half_tensor_rate / now : 0;
}

std::optional<Estimate> speed_up_in_lower_precision(const Subject& subject,
                                                    const KernelVariant& kernel) {
  if (kernel.limits == nullptr) return std::nullopt;
  const double ratio = peak_ratio(kernel);
  if (ratio <= 1) return std::nullopt;
  const std::string name = to_lower(subject.trace.strings[kernel.name]);
  if (kernel.traits->data_type == "fp64" &&
      !(kernel.traits->is_tuned && kernel.traits->multiplies())) {
    // A kernel with few registers does little arithmetic for each byte, and waits for memory.
    constexpr int64_t kRegistersOfAStream = 32;
    const bool computes = kernel.counters != nullptr
                              ? kernel.counters->bound == KernelBound::kCompute
                              : kernel.shape.registers > kRegistersOfAStream;
    // A scalar of type double says nothing of the data.
    if (!computes || contains_any(name, {"float*", "float *", "<float"})) return std::nullopt;
    return Estimate{1.3, 3, ratio / 2};
  }
  if (!kernel.traits->multiplies()) return std::nullopt;
  // Half the bytes make even a kernel that waits for memory up to twice as fast.
  const Estimate from_bytes = {1.3, 1.7, 2};
  if (contains_any(name, {"gemv", "splitkreduce", "nonfused"})) return from_bytes;
  // The faster the arithmetic, the more often it waits for memory. Convolutions reuse less.
  const Estimate reached =
      kernel.traits->kind == "gemm" ? Estimate{0.25, 0.5, 0.8} : Estimate{0.1, 0.3, 0.5};
  return Estimate{std::max(from_bytes.poor, ratio * reached.poor),
                  std::max(from_bytes.likely, ratio * reached.likely),
                  std::max(from_bytes.good, ratio * reached.good)};
}

/// Mixed precision also halves what some other kernels move, and launches kernels that convert.
void add_side_effects(const Subject& subject, Remedy& remedy) {
  static constexpr Estimate kOtherKernels = {0.9, 1.15, 1.7};
  static constexpr Estimate kMoreLaunches = {1.25, 1.1, 1};
  const bool converts = subject.program().toolchain == Toolchain::kPyTorch;
  if (!converts && subject.program().toolchain != Toolchain::kXla) return;
  IdVector<VariantId, char> moves_less;
  for (const KernelVariant& kernel : subject.kernels.variants())
    moves_less.push_back(
        static_cast<char>(!kernel.traits->multiplies() && kernel.traits->data_type == "fp32"));
  remedy.edit = [&kernels = subject.kernels, converts, moves_less = std::move(moves_less),
                 speed_up = std::move(remedy.edit)](const Node& node, Scenario scenario,
                                                    Timing& timing) {
    if (node.is_kernel() && moves_less[kernels.id_of(node.op)] != 0)
      timing.duration /= kOtherKernels[scenario];
    if (converts && node.kind == NodeKind::kLaunch &&
        node.lead.duration() < replay::kLongestDispatch) {
      timing.lead *= kMoreLaunches[scenario];
      timing.duration *= kMoreLaunches[scenario];
    }
    if (node.is_kernel()) speed_up(node, scenario, timing);
  };
}

std::string advice_on_precision(const Subject& subject, std::string_view from,
                                std::string_view to) {
  if (from == "fp64")
    return "Use fp32 where the accuracy allows it, perhaps with iterative refinement in fp64. "
           "Otherwise use a GPU that is made for fp64.";
  const bool is_bf16 = to == "bf16";
  std::string advice = subject.advice(
      fmt::format("Give these {} inputs and fp32 sums, as cublasGemmEx and cuDNN allow.", to),
      {{Toolchain::kPyTorch,
        is_bf16 ? "Run the model under torch.autocast(\"cuda\", dtype=torch.bfloat16)."
                : "Run the model under torch.autocast(\"cuda\"), with a GradScaler if it trains."},
       {Toolchain::kXla, fmt::format("Compute in {}, and keep the weights in fp32.", to)},
       {Toolchain::kTensorRt, "Build the engine in fp16 (trtexec --fp16)."}});
  if (from == "fp32" && is_bf16)
    advice += subject.advice(
        " TF32 (CUBLAS_TF32_TENSOR_OP_MATH) gives part of the gain with no change of type.",
        {{Toolchain::kPyTorch,
          " torch.set_float32_matmul_precision(\"high\") gives part of the gain with no change of "
          "type."},
         {Toolchain::kXla, ""},
         {Toolchain::kTensorRt, ""}});
  return advice + " Check the accuracy afterwards.";
}

}  // namespace

Findings precision(const Subject& subject) {
  const KernelFault fault(subject, [&](const KernelVariant& kernel, const auto& /*use*/) {
    return speed_up_in_lower_precision(subject, kernel);
  });
  if (!subject.matters(fault.cost())) return {};
  const KernelVariant& worst = subject.kernels.variants()[fault.worst()];
  const std::string_view from = worst.traits->data_type == "fp64"         ? "fp64"
                                : worst.traits->uses_tensor_cores == true ? "tf32"
                                                                          : "fp32";
  constexpr int kFirstWithBf16 = 80;
  const bool has_bf16 = worst.limits->compute_capability >= kFirstWithBf16 &&
                        subject.program().toolchain != Toolchain::kTensorRt;
  const std::string_view to = from == "fp64" ? "fp32" : has_bf16 ? "bf16" : "fp16";
  Finding finding = fault.finding(fmt::format("Using {}", to));
  finding.form = from;
  finding.evidence = fmt::format(
      "By their names, kernels such as {} run in {}{}, for {} of the time. This GPU's peak in {} "
      "is {:.0f} times as high.",
      short_name(subject, worst.name), from, from == "fp32" ? " without tensor cores" : "",
      share_of(fault.time(), subject.steady_span), to, peak_ratio(worst));
  finding.advice = advice_on_precision(subject, from, to);
  if (from != "fp64") add_side_effects(subject, finding.remedy);
  return {finding};
}

}  // namespace gpuprof::analysis::rules
