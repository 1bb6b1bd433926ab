#pragma once

#include <map>
#include <string>
#include <vector>

#include "trace/trace.h"

namespace gpuprof {

/// What a run's times depend on besides the program, by label: the GPUs, the driver and how it was
/// recorded. What the trace does not say is left out.
using Setup = std::map<std::string, std::string>;

Setup describe_setup(const Trace& trace);

/// A sentence for each fact that both know, and that differs.
std::vector<std::string> setup_differences(const Setup& base, const Setup& next);

}  // namespace gpuprof
