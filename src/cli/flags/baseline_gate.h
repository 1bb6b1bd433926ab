#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/flags/trace_input.h"

namespace gpuprof::cli {

inline constexpr int kGateFailedStatus = 1;

void declare_baseline(Options& options, std::vector<std::string>& paths);

/// `--baseline TRACE --fail-above 5%`. Without those flags it does nothing.
class BaselineGate {
 public:
  void declare(Options& options);

  /// Reads the baseline, so that a mistake in it ends the command before anything is printed.
  /// Returns what the trace must be loaded with.
  Parts prepare(const TraceInput& input);

  /// Gives the exit status. The verdict goes to stderr, which keeps machine formats valid.
  int judge(const TraceInput& input, const Trace& trace) const;

 private:
  std::vector<std::string> paths_;
  std::optional<double> max_percent_;
  std::optional<analysis::Digest> baseline_;
};

}  // namespace gpuprof::cli
