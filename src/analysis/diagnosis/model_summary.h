#pragma once

#include "analysis/diagnosis/diagnosis.h"
#include "analysis/pytorch/flop_utilization.h"

namespace gpuprof::analysis {

/// Where a Python or PyTorch program's steady state goes, whether or not that is a fault.
struct ModelSummary {
  /// The modules behind the GPU's work, or with none, behind the host's time.
  std::vector<Origin::Part> modules;
  /// The lines that the host was on while a GPU had nothing to run, or with no GPU work, at all.
  std::vector<Origin::Line> lines;
  /// With no GPU work, those of the other threads and workers, with shares of their time.
  std::vector<Origin::Line> other_lines;
  /// Of the steps after the warm-up, or without steps, of the steady state.
  std::optional<FlopUtilization> utilization;
};

ModelSummary summarize_model(const Analysis& analysis, const Diagnosis& diagnosis);

}  // namespace gpuprof::analysis
