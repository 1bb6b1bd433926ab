#include "analysis/diagnosis/findings/kernels/kernel_fault.h"

#include "model/names/names.h"

namespace gpuprof::analysis::rules {

KernelFault::KernelFault(
    const Subject& subject,
    const std::function<std::optional<Estimate>(const KernelVariant&, const Subject::KernelUse&)>&
        judge)
    : subject_(subject), speed_ups_(subject.kernels.variants().size()) {
  Nanos worst_cost = Nanos::min();
  for (const VariantId id : speed_ups_.ids()) {
    const Subject::KernelUse& use = subject.kernel_uses()[id];
    const std::optional<Estimate> speed_up =
        use.count > 0 ? judge(subject.kernels.variants()[id], use) : std::nullopt;
    if (!speed_up) continue;
    speed_ups_[id] = *speed_up;
    const Nanos cost = to_nanos(length_of(use.alone) * (1 - 1 / speed_up->good));
    add_to(cost_, cost);
    add_to(time_, use.time);
    if (cost > worst_cost) worst_cost = cost, worst_ = id;
  }
}

Finding KernelFault::finding(std::string action) const {
  const Trace& trace = subject_.trace;
  Blame blame(subject_.regions);
  NamedTimes names;
  int64_t launches = 0;
  for (const GpuAccount& gpu : subject_.gpus) {
    for (const OpId id : subject_.steady_ops(gpu)) {
      const VariantId variant = subject_.kernels.id_of(id);
      if (variant == kNone<VariantId> || speed_ups_[variant].good == 0) continue;
      blame.add(id, trace.ops[id].time);
      names.add(trace.ops[id].name, trace.ops[id].time.duration());
      ++launches;
    }
  }
  Finding finding = finding_from(blame);
  finding.cost = cost_;
  finding.kernels = names.ranked();
  finding.metrics = {{"kernels", launches}, {"kernel_ns", time_.count()}};
  finding.remedy = {std::move(action), [&kernels = subject_.kernels, speed_ups = speed_ups_](
                                           const Node& node, Scenario scenario, Timing& timing) {
                      if (!node.is_kernel()) return;
                      const double speed_up = speed_ups[kernels.id_of(node.op)][scenario];
                      if (speed_up > 0 && timing.duration > kShortestKernel)
                        timing.duration =
                            kShortestKernel + (timing.duration - kShortestKernel) / speed_up;
                    }};
  return finding;
}

std::string short_name(const Subject& subject, StringId kernel) {
  constexpr size_t kNameWidth = 48;
  return shorten_signature(printable(subject.trace.strings[kernel]), kNameWidth);
}

}  // namespace gpuprof::analysis::rules
