#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gpuprof::cli {

/// One thing that profiling depends on.
struct MachineCheck {
  /// A warning limits a feature. A failure stops CUDA tracing.
  enum Verdict : uint8_t { kOk, kUnknown, kWarning, kFailure };

  std::string name;
  Verdict verdict;
  std::string detail;
  std::string remedy = {};
};

std::vector<MachineCheck> check_machine();

}  // namespace gpuprof::cli
