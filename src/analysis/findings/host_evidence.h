#pragma once

#include <span>

#include "analysis/diagnosis.h"
#include "analysis/thread_times.h"

namespace gpuprof::rules {

/// What the samples and the scheduler say of the threads that kept a GPU waiting, while they were
/// in no traced call.
struct HostEvidence {
  HostEvidence(const Trace& trace, std::span<const IdleStretch> stretches);

  /// Appends to the finding's evidence and metrics. A sentence is left out if it would explain
  /// little of the cost.
  void add_to(Finding& finding, Nanos working) const;

  int64_t samples = 0;
  /// Most samples first.
  std::vector<SampledFunction> functions;
  StateTimes states;
};

}  // namespace gpuprof::rules
