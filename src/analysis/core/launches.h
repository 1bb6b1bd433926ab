#pragma once

#include "model/trace.h"

namespace gpuprof::analysis {

/// For each GPU operation, the call that launched it, or kNone.
using Launches = IdVector<OpId, CallId>;

Launches find_launches(const Trace& trace);

}  // namespace gpuprof::analysis
