#include "analysis/diagnosis/findings/kernels/kernel_fault.h"
#include "base/text/text.h"

namespace gpuprof::analysis::rules {
namespace {

/// By its counters, or else because a library runs it on the fastest units over the whole GPU.
bool is_near_limit(const KernelVariant& kernel) {
  if (kernel.counters != nullptr) return is_measured_near_limit(kernel);
  const KernelTraits& traits = *kernel.traits;
  const bool fills_gpu = kernel.has_known_shape() && kernel.grid_fill() >= 0.8;
  return traits.is_tuned && fills_gpu &&
         (traits.uses_tensor_cores == true ||
          (traits.kind == "gemm" &&
           (kernel.limits->half_tensor_rate == 0 || traits.data_type == "fp64")));
}

/// The fewest kernels, three at most, that take half of the steady state.
std::vector<StringId> dominant_kernels(const Subject& subject) {
  constexpr size_t kMostKernels = 3;
  // A shorter one has little inside it to look at.
  constexpr Nanos kShortest = std::chrono::microseconds(10);
  NamedTimes times;
  for (const VariantId id : subject.kernels.variants().ids()) {
    const KernelVariant& kernel = subject.kernels.variants()[id];
    const Subject::KernelUse& use = subject.kernel_uses()[id];
    // An operator's roofline tells more than a guess would.
    const bool is_rated = kernel.counters == nullptr && !subject.operator_ratings().empty() &&
                          subject.operator_ratings()[id].use != nullptr;
    if (use.count > 0 && use.time / use.count >= kShortest && !is_rated &&
        kernel.traits->kind != "communication" && !is_near_limit(kernel))
      times.add(kernel.name, use.time);
  }
  std::vector<StringId> names;
  Nanos total{};
  for (const auto& [name, time] : times.ranked()) {
    if (names.size() == kMostKernels) break;
    names.push_back(name);
    add_to(total, time);
    if (total > subject.steady_span / 2) return names;
  }
  return {};
}

}  // namespace

Findings slow_kernel(const Subject& subject, const Findings& others) {
  // Without counters any gain is a guess, which must not outrank a fault that the trace shows.
  constexpr double kLargeFindingPercent = 15;
  constexpr Estimate kGuess = {1, 1.5, 10};
  // A well-tuned kernel reaches this much of its busiest unit's peak.
  constexpr Estimate kReachable = {0.5, 0.75, 0.9};
  const std::vector<StringId> names = dominant_kernels(subject);
  if (names.empty()) return {};
  const KernelLimit* limit =
      find_by(subject.kernels.variants(), &KernelVariant::name, names.front())->counters;
  const bool is_explained = std::ranges::any_of(others, [&](const Finding& other) {
    return other.id != kWarmUpId &&
           Subject::matters(other.cost, subject.steady_span, kLargeFindingPercent);
  });
  if (is_explained && limit == nullptr) return {};
  const KernelFault fault(subject, [&](const KernelVariant& kernel, const auto& /*use*/) {
    if (!holds(names, kernel.name)) return std::optional<Estimate>();
    const KernelLimit* own = kernel.counters;
    if (own == nullptr)
      return std::optional(limit != nullptr ? Estimate{1, 1, kGuess.good} : kGuess);
    const Estimate room = kReachable * (1 / std::max(own->useful_fraction, 0.01));
    return std::optional(Estimate{std::max(std::sqrt(room.poor), 1.0), std::max(room.likely, 1.0),
                                  std::max(room.good, 1.0)});
  });
  if (!Subject::matters(fault.cost(), subject.steady_span)) return {};

  const bool is_one = names.size() == 1;
  Finding finding = fault.finding(is_one ? "Tuning the kernel" : "Tuning the kernels");
  finding.evidence = fmt::format(
      "{} {} {} of the time.",
      join(mapped(names, [&](StringId name) { return short_name(subject, name); }), ", "),
      is_one ? "takes" : "take",
      share_of(std::min(fault.time(), subject.steady_span), subject.steady_span));
  if (limit != nullptr) {
    finding.form = label(limit->bound);
    finding.evidence += fmt::format(" {}{}", is_one ? "" : "For the first: ", limit->evidence);
    finding.advice = limit->advice;
    return {finding};
  }
  finding.remedy.is_guess = true;
  finding.evidence +=
      " A timeline cannot tell why, or whether there is anything to gain, so the saving is a "
      "guess.";
  finding.advice =
      "Run gpuprof counters on this trace, and give its result to analyze with --counters. That "
      "says whether compute, bandwidth, uncoalesced access or latency is the limit.";
  const KernelVariant& worst = subject.kernels.variants()[fault.worst()];
  if (worst.traits->multiplies() && !worst.traits->is_tuned)
    finding.advice += " By its name, a library such as cuBLAS or cuDNN could do its work.";
  if (worst.traits->data_type == "fp64" && worst.limits != nullptr && worst.limits->fp64_rate > 0 &&
      worst.limits->fp32_rate > 8 * worst.limits->fp64_rate)
    finding.evidence += fmt::format(
        " It works on doubles, for which this GPU is {:.0f} times slower than for floats.",
        worst.limits->fp32_rate / worst.limits->fp64_rate);
  return {finding};
}

double percent_near_limits(const Subject& subject) {
  Nanos near{};
  Nanos all{};
  for (const VariantId id : subject.kernels.variants().ids()) {
    const Nanos time = subject.kernel_uses()[id].time;
    add_to(all, time);
    constexpr double kNearRoofline = 0.6;
    const auto& ratings = subject.operator_ratings();
    if (time > Nanos(0) && (ratings.empty() || ratings[id].use == nullptr
                                ? is_near_limit(subject.kernels.variants()[id])
                                : ratings[id].efficiency >= kNearRoofline))
      add_to(near, time);
  }
  return percent(near.count(), all.count());
}

}  // namespace gpuprof::analysis::rules
