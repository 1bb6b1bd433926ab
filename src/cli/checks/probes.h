#pragma once

#include <string>
#include <vector>

#include "machine/selftest/checks.h"

// Each asks in a child process, since the driver starts threads that would take the launcher's
// signals, and it can hang. CUPTI can crash.
namespace gpuprof::cli {

/// The first GPU's name. Throws if there is no driver or no GPU, or no answer in time.
std::string probe_gpu(Nanos time_limit);

machine::selftest::NvmlBaseline probe_nvml(Nanos time_limit);

/// Both are empty if no candidate exists.
struct CuptiProbe {
  std::string path;
  std::string failure;
};

/// The first of the candidates that loads.
CuptiProbe probe_cupti(const std::vector<std::string>& candidates);

}  // namespace gpuprof::cli
