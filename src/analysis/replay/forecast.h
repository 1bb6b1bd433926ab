#pragma once

#include "analysis/replay/critical_path.h"
#include "analysis/replay/schedule.h"
#include "analysis/steps/steps.h"

namespace gpuprof::analysis::replay {

/// What a replay waits for, as parts of its critical path.
struct Pace {
  enum Limit : uint8_t { kKernels, kCopies, kCommunication, kLaunches, kHostWork, kLatency };
  struct Name {
    std::string_view key;
    std::string_view label;
  };
  static constexpr auto kNames = std::to_array<Name>({{"kernels", "kernels"},
                                                      {"copies", "copies"},
                                                      {"communication", "communication"},
                                                      {"launches", "the host's launches"},
                                                      {"host_work", "other work on the host"},
                                                      {"latency", "the gaps between operations"}});

  const Name& limit() const { return kNames.at(std::ranges::max_element(times) - times.begin()); }
  /// The limit's share.
  double percent() const;

  std::array<double, kNames.size()> times{};
};

/// What an edit does to a run, against the replay without it.
struct Forecast {
  /// The median steady step, with `part` of what each step saves.
  Nanos median_step(const Steps& steps, double part = 1) const;
  double saving_in_steps() const;
  /// That of the steps, if it is wanted and the critical path runs through them.
  const Pace& pace(bool of_steps) const {
    return of_steps && step_pace.percent() > 0 ? step_pace : run_pace;
  }

  double saving = 0;
  /// These three are filled only for an edit that asks for details. One for each timed step.
  std::vector<double> step_savings;
  /// Of the timed steps, and of the whole run.
  Pace step_pace;
  Pace run_pace;
};

struct Forecasts {
  /// From the first launch to the end of the last GPU operation.
  Nanos measured{};
  Nanos replayed{};
  std::vector<Forecast> edited;
};

/// Replays a run with one edit after another.
class Forecaster {
 public:
  struct Request {
    /// It may be called on several threads at once.
    Edit edit;
    bool wants_details = false;
    /// The edit changes nothing before this.
    Nanos from = Nanos::min();
  };

  /// A run of over `piece_ops` operations is replayed in pieces, one after another.
  Forecaster(const Schedule& schedule, const std::optional<Steps>& steps, size_t piece_ops);

  Forecasts run(const std::vector<Request>& requests) const;

 private:
  const Schedule& schedule_;
  const std::vector<Piece> pieces_;
  /// The starts of the timed steps, and the end of the last.
  std::vector<Nanos> step_edges_;
};

}  // namespace gpuprof::analysis::replay
