// The findings about launches whose shape leaves part of the GPU unused.

#include <cmath>

#include "analysis/diagnosis/findings/kernels/kernel_fault.h"
#include "analysis/diagnosis/findings/kernels/kernel_runs.h"

namespace gpuprof::analysis::rules {
namespace {

/// A shorter kernel spends its time starting and ending, whatever its shape.
bool is_long(const Subject::KernelUse& use) {
  return use.time / use.count >= std::chrono::microseconds(20);
}

/// Counts only the lanes that a block's threads use.
double useful_occupancy(const KernelVariant& kernel) {
  const auto threads = static_cast<double>(kernel.shape.threads);
  return kernel.occupancy->fraction * threads / (kWarpThreads * std::ceil(threads / kWarpThreads));
}

Estimate powers_of(double ratio, Estimate exponents) {
  return {std::pow(ratio, exponents.poor), std::pow(ratio, exponents.likely),
          std::pow(ratio, exponents.good)};
}

std::string advice_on_occupancy(const KernelVariant& kernel, double target) {
  const LaunchShape& now = kernel.shape;
  std::optional<LaunchShape> cure = shape_for_occupancy(now, *kernel.limits, target);
  // Smaller blocks can fill an SM too, but leave no room for a kernel that grows.
  constexpr int64_t kUsualBlock = 128;
  if (cure && cure->threads > now.threads && cure->threads < kUsualBlock) {
    LaunchShape usual = *cure;
    usual.threads = kUsualBlock;
    if (occupancy_of(usual, *kernel.limits).value_or(Occupancy{}).fraction >= target) cure = usual;
  }
  std::vector<std::string> changes;
  if (cure && cure->threads != now.threads)
    changes.push_back(fmt::format("blocks of {} threads", cure->threads));
  if (cure && cure->registers != now.registers)
    changes.push_back(fmt::format(
        "at most {} registers a thread (__launch_bounds__ or -maxrregcount; watch for spills)",
        cure->registers));
  if (cure && cure->shared_bytes != now.shared_bytes)
    changes.push_back(fmt::format("at most {} bytes of shared memory a block",
                                  with_separators(cure->shared_bytes)));
  if (changes.empty()) return "Use blocks of 128 to 256 threads, in a multiple of 32.";
  return fmt::format("Use {}, which allows {:.0f}% occupancy.", fmt::join(changes, " and "),
                     100 * occupancy_of(*cure, *kernel.limits).value_or(Occupancy{}).fraction);
}

}  // namespace

Findings small_grid(const Subject& subject) {
  constexpr double kLargestFill = 0.5;
  const auto is_small = [&](const KernelVariant& kernel, const Subject::KernelUse& use) {
    return kernel.has_known_shape() && is_long(use) && !kernel.is_in_several_streams &&
           kernel.occupancy->waves < 1 && kernel.grid_fill() <= kLargestFill &&
           !is_measured_near_limit(kernel);
  };
  Lazy<KernelRuns> runs;
  const KernelFault fault(subject, [&](const KernelVariant& kernel, const Subject::KernelUse& use) {
    const auto id = id_at<VariantId>(&kernel - subject.kernels.variants().data());
    if (!is_small(kernel, use) ||
        runs.get([&] { return KernelRuns(subject); }).comes_in_batches[id] != 0)
      return std::optional<Estimate>();
    // Memory or the work itself runs out before all SMs do. A library has already split what it
    // can.
    return std::optional(powers_of(1 / kernel.grid_fill(), kernel.traits->is_tuned
                                                               ? Estimate{0.2, 0.5, 0.8}
                                                               : Estimate{0.6, 0.85, 1}));
  });
  if (!subject.matters(fault.cost())) return {};
  const KernelVariant& worst = subject.kernels.variants()[fault.worst()];
  Finding finding = fault.finding("Filling the GPU");
  finding.evidence = fmt::format(
      "{} runs {} of {} on a GPU with {} SMs. Kernels that cannot fill it take {} of the time.",
      short_name(subject, worst.name), counted(worst.shape.blocks, "block"),
      counted(worst.shape.threads, "thread"), worst.limits->sm_count,
      share_of(fault.time(), subject.steady_span));
  const int64_t threads = worst.limits->sm_count * worst.limits->warps * kWarpThreads;
  constexpr std::string_view kLargerBatch =
      "Give each launch more work, with a larger batch or by joining small operations into one.";
  finding.advice =
      worst.traits->is_tuned
          ? std::string(kLargerBatch)
          : subject.advice(fmt::format("Spread the work over more threads, with one for each "
                                       "element or a grid-stride loop. This GPU holds {} at once.",
                                       with_separators(threads)),
                           {{Toolchain::kDirectives,
                             "Give the loop more parallel iterations: collapse nested loops, and "
                             "check that the compiler did not make one sequential."},
                            {Toolchain::kPyTorch, kLargerBatch},
                            {Toolchain::kXla, kLargerBatch},
                            {Toolchain::kTensorRt, kLargerBatch}});
  append(finding.metrics, {{"blocks", worst.shape.blocks},
                           {"threads_per_block", worst.shape.threads},
                           {"sm_count", worst.limits->sm_count}});
  return {finding};
}

Findings low_occupancy(const Subject& subject) {
  // Above a third, more warps seldom help. Tiny blocks are the exception, as the cure is free.
  constexpr double kLow = 0.34;
  constexpr double kLowForTinyBlocks = 0.5;
  constexpr double kEnough = 0.75;
  const KernelFault fault(subject, [&](const KernelVariant& kernel, const Subject::KernelUse& use) {
    // Libraries, and kernels on tensor cores, trade warps for registers on purpose.
    if (!kernel.has_known_shape() || !is_long(use) || kernel.traits->is_tuned ||
        kernel.traits->is_fused || kernel.traits->uses_tensor_cores == true ||
        kernel.occupancy->waves < 1)
      return std::optional<Estimate>();
    const double occupancy = useful_occupancy(kernel);
    const bool has_tiny_blocks = kernel.occupancy->limiter == OccupancyLimiter::kBlockSize;
    if (occupancy > (has_tiny_blocks ? kLowForTinyBlocks : kLow) || is_measured_near_limit(kernel))
      return std::optional<Estimate>();
    // Taking registers away makes a kernel spill.
    const bool spills = kernel.occupancy->limiter == OccupancyLimiter::kRegisters;
    return std::optional(
        powers_of(kEnough / occupancy, spills ? Estimate{0, 0.2, 0.6} : Estimate{0.25, 0.6, 1}));
  });
  if (!subject.matters(fault.cost())) return {};
  const KernelVariant& worst = subject.kernels.variants()[fault.worst()];
  const Occupancy occupancy = worst.occupancy.value_or(Occupancy{});
  const LaunchShape& shape = worst.shape;
  const OccupancyLimiter limiter = occupancy.limiter == OccupancyLimiter::kNothing
                                       ? OccupancyLimiter::kBlockSize
                                       : occupancy.limiter;
  Finding finding = fault.finding("Raising the occupancy");
  finding.form = label(limiter);
  finding.evidence = fmt::format(
      "{} can use {} of an SM's {} warps ({:.0f}%), because of its {}. Such kernels take {} of the "
      "time.",
      short_name(subject, worst.name), occupancy.warps_per_sm, worst.limits->warps,
      100 * occupancy.fraction,
      limiter == OccupancyLimiter::kRegisters
          ? fmt::format("{} registers a thread", shape.registers)
      : limiter == OccupancyLimiter::kSharedMemory
          ? fmt::format("{} bytes of shared memory for a block of {}",
                        with_separators(shape.shared_bytes), counted(shape.threads, "thread"))
          : fmt::format("block size of {}", counted(shape.threads, "thread")),
      share_of(fault.time(), subject.steady_span));
  if (shape.threads < kWarpThreads)
    finding.evidence += fmt::format(" Each warp also leaves {} of its 32 lanes unused.",
                                    kWarpThreads - shape.threads);
  finding.advice = advice_on_occupancy(worst, limiter == OccupancyLimiter::kBlockSize ? 1 : 0.5);
  append(finding.metrics, {{"warps_per_sm", occupancy.warps_per_sm},
                           {"threads_per_block", shape.threads},
                           {"registers_per_thread", shape.registers},
                           {"shared_bytes", shape.shared_bytes}});
  return {finding};
}

}  // namespace gpuprof::analysis::rules
