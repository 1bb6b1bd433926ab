#pragma once

#include "analysis/cpu/cpu_profile.h"
#include "analysis/python/python_stacks.h"

namespace gpuprof::analysis {

struct PythonProfileOptions {
  /// Counts all the lines of a function as one.
  bool by_function = false;
  bool keeps_idle = false;
  /// Or all.
  ProcessId process = kNone<ProcessId>;
};

/// Elapsed time by Python stack, added over the threads. What `calls` counts is nanoseconds.
struct PythonProfile {
  using TimeByState = std::array<Nanos, kPythonStateCount>;

  CpuProfile calls;
  /// Of the time in each function itself.
  IdVector<FunctionId, TimeByState> states;
  /// What was left out: see PythonStacks::is_idle().
  Nanos idle{};
  Nanos importing{};
  bool has_exact_lines = false;
};

/// It refers to `python`.
PythonProfile profile_python(const Trace& trace, const PythonStacks& python,
                             const PythonProfileOptions& options);

}  // namespace gpuprof::analysis
