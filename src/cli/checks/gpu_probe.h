#pragma once

#include <string>

#include "machine/selftest/checks.h"

// Each asks in a child process, since the driver starts threads that would take the launcher's
// signals, and it can hang.
namespace gpuprof::cli {

/// The first GPU's name. Throws if there is no driver or no GPU, or no answer in time.
std::string probe_gpu(Nanos time_limit);

machine::selftest::NvmlBaseline probe_nvml(Nanos time_limit);

}  // namespace gpuprof::cli
