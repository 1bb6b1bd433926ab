#pragma once

// A rank's own time is all but that in which a collective holds it up. Waiting for a slow rank does
// not spread into it, so it shows who is slow.

#include "analysis/core/intervals.h"
#include "analysis/ranks/job_steps.h"
#include "model/coverage.h"

namespace gpuprof::analysis::ranks {

/// A clock that stops while a rank is held up.
class OwnClock {
 public:
  /// `more_waits` are those that no collective shows.
  explicit OwnClock(const RankSummary& rank, const IntervalSet& more_waits = {});

  /// In nanoseconds.
  double at(Nanos time) const;
  double within(Interval time) const { return at(time.end) - at(time.start); }

 private:
  Coverage waits_;
};

/// Each rank's own time in each step of the job.
struct Pace : JobSteps {
  /// Without collectives nothing tells waiting from working, and the times are the GPUs' busy
  /// times.
  bool is_own_time = false;
  /// By rank and step. NaN where the rank's file does not cover the step.
  std::vector<std::vector<double>> times;
  /// For each step, the median of the ranks.
  std::vector<double> medians;
  /// The same for their time in long gaps.
  std::vector<double> median_gaps;
  /// For each rank: its time over that of a typical rank, or NaN, and the standard error of that.
  std::vector<double> ratios;
  std::vector<double> errors;
  /// A rank whose ratio is further above 1 than this is slow, and not just unlucky.
  double threshold = 0;
  /// The typical rank's time in an average step.
  double typical = 0;
};

/// `is_judged` marks the ranks to measure. `hidden_waits` has a list for each rank.
Pace measure_pace(const std::vector<RankSummary>& ranks, const Matches& matches,
                  const std::vector<char>& is_judged, const std::vector<IntervalSet>& hidden_waits);

/// A rank's work in a stretch of time, in nanoseconds and blocks.
struct Work {
  double busy = 0;
  double input = 0;
  double collection = 0;
  double blocks = 0;

  void add(const Work& other, double weight) {
    busy += weight * other.busy;
    input += weight * other.input;
    collection += weight * other.collection;
    blocks += weight * other.blocks;
  }
};

/// A step of the rank's own that lies partly within counts in proportion.
Work work_within(const RankSummary& rank, Interval time);

}  // namespace gpuprof::analysis::ranks
