#pragma once

#include "analysis/compare/comparison.h"
#include "analysis/gates/check_result.h"

namespace gpuprof::analysis {

/// The gate that needs no budget file.
struct Gate {
  enum class Mode : uint8_t { kBoth, kTime, kWork };
  static constexpr double kUsualLimit = 5;

  Mode mode = Mode::kBoth;
  double max_percent = kUsualLimit;
  /// The runs are repeats, however few, and only confidence fails it.
  bool needs_confidence = false;
};

struct GateVerdict {
  /// Some work, and how it fared.
  struct Breach {
    Change change;
    bool is_per_step = false;
    Outcome outcome = Outcome::kFail;
    std::optional<Bounds> bounds = std::nullopt;
  };

  Gate gate;
  /// Why the traces cannot be trusted to pass.
  std::vector<std::string> faults = {};
  /// Nothing if the gate leaves elapsed time out.
  std::optional<Outcome> elapsed = std::nullopt;
  /// The work that grew by more than the limit: kernels, then regions, then totals.
  std::vector<Breach> breaches = {};
};

/// Work is total kernel time, total copy time, and each kernel, graph and region that has 1% of
/// the baseline's GPU time. If the baseline has no GPU work, it is the regions' wall time.
GateVerdict judge(const Gate& gate, const Runs& base, const Runs& next,
                  const Comparison& comparison);

}  // namespace gpuprof::analysis
