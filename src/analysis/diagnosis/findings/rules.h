#pragma once

#include <functional>

#include "analysis/diagnosis/blame.h"
#include "analysis/diagnosis/diagnosis.h"

/// To add a finding: write its rule in this folder, declare it here, list it in diagnosis.cpp and
/// describe it in docs/findings.md.
namespace gpuprof::analysis::rules {

/// What a rule looks at.
struct Subject {
  Subject(const Analysis& shared, const Diagnosis& diagnosis);

  /// True if `cost` is worth a finding, out of the steady state's time, and not lost in the whole.
  bool matters(Nanos cost) const { return matters(cost, steady_span) && matters(cost, span, 1); }
  static bool matters(Nanos cost, Nanos out_of, double least_percent = 5);

  /// Visits the idle stretches of the steady state that have one of the causes.
  void for_idle(std::initializer_list<IdleCause> causes,
                const std::function<void(const IdleStretch&)>& visit) const;
  /// Blames the parts of `ops` that `hidden` does not cover, each moment once. They are in order.
  void blame_exposed(std::span<const OpId> ops, const IntervalSet& hidden, Blame& blame) const;
  /// The GPU's operations in the steady state.
  std::span<const OpId> steady_ops(const GpuAccount& gpu) const;
  /// "GPU 1", or "rank 1 (GPU 1)".
  std::string name_of(const GpuAccount& gpu) const;

  const Analysis& analysis;
  const Trace& trace;
  const RegionTree& regions;
  const std::vector<GpuAccount>& gpus;
  const std::optional<Steps>& steps;
  /// After the start-up and warm-up, which have a finding of their own.
  Nanos steady_from;
  // These are added over the GPUs.
  Nanos span;
  Nanos idle;
  Nanos steady_span{};
};

/// A finding with the cost, place and example of `blame`.
inline Finding finding_from(const Blame& blame) {
  return {.cost = blame.total(), .region = blame.place(), .example = blame.worst()};
}

/// "42%"
std::string share_of(Nanos part, Nanos whole);

using Findings = std::vector<Finding>;
using Rule = Findings(const Subject& subject);

Rule allocation_stall, clock_throttle, copy_serialized, cpu_bound, exposed_communication,
    launch_bound, p2p_staged, pageable_copy, shared_gpu, sync_stall, unstable_clocks, uvm_migration,
    warm_up;

}  // namespace gpuprof::analysis::rules
