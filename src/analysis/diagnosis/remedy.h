#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>

#include "analysis/replay/forecast.h"

namespace gpuprof::analysis {

/// How well a fix turns out.
enum class Scenario : uint8_t { kPoor, kLikely, kGood };
inline constexpr std::array kScenarios = {Scenario::kPoor, Scenario::kLikely, Scenario::kGood};

/// A value for each scenario.
struct Estimate {
  double poor = 0;
  double likely = 0;
  double good = 0;

  double operator[](Scenario scenario) const {
    return scenario == Scenario::kPoor ? poor : scenario == Scenario::kLikely ? likely : good;
  }
  Estimate operator*(double factor) const {
    return {poor * factor, likely * factor, good * factor};
  }
};

/// What to do about a finding, and how to work out what that saves.
struct Remedy {
  /// Starts a sentence: "Using bf16".
  std::string action = {};
  /// The change to a replay. It may be called on several threads at once.
  std::function<void(const replay::Node&, Scenario, replay::Timing&)> edit = {};
  /// The rule's own figure for the elapsed time saved, in nanoseconds. With an edit, the smaller
  /// of the two counts: a fix gets no credit for hiding another finding's time behind the GPU.
  std::optional<Estimate> most = std::nullopt;
  /// Otherwise the edit leaves the start-up and the warm-up alone.
  bool applies_throughout = false;
  /// Nothing in the trace says that there is a gain.
  bool is_guess = false;
  /// With the rule's own figure: what the median step is multiplied by, if the steps do not all
  /// gain alike.
  std::optional<double> step_factor = std::nullopt;
};

/// Elapsed time over the whole trace.
struct Saving {
  Nanos low{};
  Nanos likely{};
  Nanos high{};
  /// The median step afterwards.
  std::optional<Nanos> step = std::nullopt;
  /// True if most of it is saved within the steps.
  bool lies_in_steps = false;
  /// What the program waits for afterwards.
  std::optional<replay::Pace> pace = std::nullopt;
};

}  // namespace gpuprof::analysis
