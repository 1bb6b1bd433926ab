#pragma once

#include "analysis/compare/digest.h"
#include "analysis/compare/noise.h"

namespace gpuprof::analysis {

/// Adds events up into a Tally. They must come in order of time.
class TallyBuilder {
 public:
  struct Event {
    Nanos duration{};
    int64_t bytes = 0;
    /// Counted from the end of the warm-up; nothing for an event outside those steps.
    std::optional<size_t> step = std::nullopt;
    /// How much longer it took than the mean of its like, if that is known.
    std::optional<double> excess = std::nullopt;
  };

  explicit TallyBuilder(Tally blank) : tally_(std::move(blank)) {}

  void add(const Event& event);
  Tally finish(size_t steady_steps) &&;

 private:
  void close_step();

  Tally tally_;
  Variance instances_;
  Variance steps_;
  std::optional<size_t> open_step_;
  double open_step_time_ = 0;
};

}  // namespace gpuprof::analysis
