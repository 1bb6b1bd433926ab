#pragma once

#include <span>

#include "analysis/cpu/thread_times.h"
#include "analysis/diagnosis/diagnosis.h"

namespace gpuprof::analysis::rules {

/// These explain a finding's idle stretches further, in its evidence, metrics and lists. A sentence
/// is left out if it would explain little of the cost.

/// What the threads that kept a GPU waiting ran, for the `working` time that they were in no traced
/// call. Gives their states in that time.
StateTimes explain_host_work(const Trace& trace, const Packed<IdleStretch>& stretches,
                             Nanos working, Finding& finding);

/// What other threads ran for the `waiting` time that those were in OS calls. A wait for a data
/// loader is only explained by the loader's own samples.
void explain_host_waits(const Trace& trace, const Packed<IdleStretch>& stretches, Nanos waiting,
                        Finding& finding);

}  // namespace gpuprof::analysis::rules
