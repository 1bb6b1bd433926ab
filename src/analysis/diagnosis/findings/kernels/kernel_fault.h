#pragma once

#include "analysis/diagnosis/findings/rules.h"

namespace gpuprof::analysis::rules {

/// The kernels that have some fault, and how much faster each would be without it.
class KernelFault {
 public:
  /// `judge` gives a kernel's speed-up, or nothing if it does not have the fault. It is asked only
  /// of those that run in the steady state.
  KernelFault(const Subject& subject,
              const std::function<std::optional<Estimate>(const KernelVariant&,
                                                          const Subject::KernelUse&)>& judge);

  /// The time that the best scenario would save, of that in which they run alone.
  Nanos cost() const { return cost_; }
  Nanos time() const { return time_; }
  /// The one that would save most. There must be one.
  VariantId worst() const { return worst_; }
  /// With the cost, the place, the kernels, and an edit that speeds them up.
  Finding finding(std::string action) const;

 private:
  const Subject& subject_;
  /// Zeros for the other kernels.
  IdVector<VariantId, Estimate> speed_ups_;
  VariantId worst_ = kNone<VariantId>;
  Nanos cost_{};
  Nanos time_{};
};

/// A kernel's name, short enough for a sentence.
std::string short_name(const Subject& subject, StringId kernel);

/// True if Nsight Compute's counters show that the kernel already keeps some unit busy.
inline bool is_measured_near_limit(const KernelVariant& kernel) {
  constexpr double kNearLimit = 0.8;
  return kernel.counters != nullptr && kernel.counters->useful_fraction >= kNearLimit;
}

}  // namespace gpuprof::analysis::rules
