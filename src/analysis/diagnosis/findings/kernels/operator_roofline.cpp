// The findings that PyTorch's shapes make possible: operators far below their roofline, and shapes
// that keep them off the tensor cores.

#include "analysis/diagnosis/findings/kernels/kernel_fault.h"
#include "base/text/text.h"

namespace gpuprof::analysis::rules {
namespace {

/// Libraries reach more than this for all but awkward shapes and layouts.
constexpr double kFarBelow = 0.3;
/// Tensor cores load 16 bytes at a time.
constexpr int64_t kAlignedBytes = 16;

const Subject::OperatorRating* rating_of(const Subject& subject, const KernelVariant& kernel) {
  const auto& ratings = subject.operator_ratings();
  const auto id = id_at<VariantId>(&kernel - subject.kernels.variants().data());
  return ratings.empty() || ratings[id].use == nullptr ? nullptr : &ratings[id];
}

/// The size that keeps a kernel off the fast path, if its name or its speed shows that one does.
std::optional<int64_t> misaligned_size(const Subject& subject, const KernelVariant& kernel) {
  // Less is a vector or an image's colours, which padding would not speed up.
  constexpr int64_t kSmallest = 16;
  const Subject::OperatorRating* rating = rating_of(subject, kernel);
  if (rating == nullptr || !kernel.traits->multiplies() || kernel.limits == nullptr ||
      kernel.limits->half_tensor_rate == 0)
    return std::nullopt;
  const OperatorCost& cost = rating->use->cost;
  if (cost.tiled_sizes.empty() || std::ranges::min(cost.tiled_sizes) < kSmallest ||
      !is_one_of(cost.type.name, {"fp16", "bf16", "tf32"}))
    return std::nullopt;
  const bool is_named =
      kernel.traits->uses_tensor_cores == false ||
      contains_any(subject.trace.strings[kernel.name],
                   {"align1>", "align1_", "align2", "align1("}) ||
      subject.trace.strings[kernel.name].ends_with("align1") ||
      (cost.type.bytes == 2 && contains(subject.trace.strings[kernel.name], "align4"));
  const auto is_odd = [&](int64_t size) { return size % (kAlignedBytes / cost.type.bytes) != 0; };
  // Only a size that is contiguous in memory matters, and only the last always is.
  if (!is_named && (rating->efficiency >= kFarBelow || !is_odd(cost.tiled_sizes.back()) ||
                    cost.kind != OperatorClass::kMatmul))
    return std::nullopt;
  const auto odd = std::find_if(cost.tiled_sizes.rbegin(), cost.tiled_sizes.rend(), is_odd);
  return odd == cost.tiled_sizes.rend() ? std::nullopt : std::optional(*odd);
}

/// "aten::mm on 1024x768x50257 in bf16 runs at 98.0 TFLOP/s, 10% of this GPU's peak"
std::string describe_rate(const OperatorUse& use) {
  const double per_second = 1e9 * static_cast<double>(use.rated.calls) / length_of(use.rated.time);
  return fmt::format("{} on {} in {} runs at {}, {:.0f}% of this GPU's peak", printable(use.name),
                     use.cost.shapes, use.cost.type.name,
                     use.rated.compute_time > use.rated.memory_time
                         ? fmt::format("{:.1f} TFLOP/s", use.cost.flops * per_second / 1e12)
                         : human_bytes(use.bytes() * per_second) + "/s",
                     100 * use.ideal_time() / length_of(use.rated.time));
}

Estimate speed_up_to(Estimate reachable, double efficiency) {
  const Estimate room = reachable * (1 / std::max(efficiency, 0.01));
  return {std::max(std::sqrt(room.poor), 1.0), std::max(room.likely, 1.0),
          std::max(room.good, 1.0)};
}

std::string advice_on_operator(const OperatorUse& use) {
  switch (use.cost.kind) {
    case OperatorClass::kMatmul:
      return "Make the products larger or fewer: batch them, or join weights that share an input. "
             "torch.compile(mode=\"max-autotune\") tries other kernels for the shape.";
    case OperatorClass::kConvolution:
      return "Set torch.backends.cudnn.benchmark = True, and try the memory format "
             "torch.channels_last.";
    case OperatorClass::kAttention:
      return "Try the other backends with torch.nn.attention.sdpa_kernel, and pass is_causal in "
             "place of a mask.";
    default:
      return "Its tensors may be transposed or strided: make them contiguous once, or let "
             "torch.compile fuse it with its neighbours.";
  }
}

}  // namespace

Findings misaligned_shapes(const Subject& subject) {
  if (subject.operator_ratings().empty()) return {};
  const KernelFault fault(subject, [&](const KernelVariant& kernel, const auto& /*use*/) {
    return misaligned_size(subject, kernel)
               ? std::optional(
                     speed_up_to({0.35, 0.55, 0.8}, rating_of(subject, kernel)->efficiency))
               : std::nullopt;
  });
  if (!subject.matters(fault.cost())) return {};
  const KernelVariant& worst = subject.kernels.variants()[fault.worst()];
  const OperatorUse& use = *rating_of(subject, worst)->use;
  const int64_t size = misaligned_size(subject, worst).value_or(0);
  constexpr int64_t kTile = 64;
  Finding finding = fault.finding("Padding the shapes");
  finding.form = "alignment";
  finding.evidence = fmt::format(
      "{}. Tensor cores need sizes that are multiples of {} for their full speed, and {} is not.",
      describe_rate(use), kAlignedBytes / use.cost.type.bytes, size);
  finding.advice =
      fmt::format("Round that size up to a multiple of {}, such as {}, and ignore the padding.",
                  kTile, (size + kTile - 1) / kTile * kTile);
  finding.metrics.emplace_back("size", size);
  return {finding};
}

Findings slow_operators(const Subject& subject) {
  if (subject.operator_ratings().empty()) return {};
  const KernelFault fault(subject, [&](const KernelVariant& kernel, const auto& /*use*/) {
    const Subject::OperatorRating* rating = rating_of(subject, kernel);
    if (rating == nullptr || rating->efficiency >= kFarBelow || kernel.counters != nullptr ||
        misaligned_size(subject, kernel))
      return std::optional<Estimate>();
    // The roofline says that there is room, and not that any kernel for this shape can use it.
    const Estimate room = speed_up_to({0.3, 0.6, 0.8}, rating->efficiency);
    return std::optional(Estimate{1, std::sqrt(room.likely), room.good});
  });
  if (!Subject::matters(fault.cost(), subject.steady_span)) return {};
  const OperatorUse& use = *rating_of(subject, subject.kernels.variants()[fault.worst()])->use;
  Finding finding = fault.finding("Speeding up the slowest operators");
  finding.form = "roofline";
  finding.evidence = fmt::format(
      "Operators that reach under {:.0f}% of their roofline take {} of the time. {}.",
      100 * kFarBelow, share_of(std::min(fault.time(), subject.steady_span), subject.steady_span),
      describe_rate(use));
  finding.advice = advice_on_operator(use) + " gpuprof stats -r operators rates them all.";
  return {finding};
}

}  // namespace gpuprof::analysis::rules
