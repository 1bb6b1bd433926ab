#pragma once

#include "cli/flags/trace_input.h"

namespace gpuprof::cli {

/// `--baseline` and `--runs`: which files make up each side of a comparison.
class ComparedRuns {
 public:
  void declare(Options& options);

  bool has_baseline() const { return !baseline_.empty(); }
  bool are_repeats() const { return are_repeats_; }

  /// For a command that may be given both sides without --baseline. Leaves the new side.
  void take_baseline_from(Words& arguments);

  /// For each run of a side, its files. An argument is a trace, a folder of them or a pattern.
  std::vector<Words> files_of(const Words& arguments) const;

  /// Throws if the shell seems to have expanded a pattern after --baseline into the new side.
  void check_sides(const Words& new_arguments) const;

  /// Empty without one.
  analysis::Runs read_baseline(const TraceInput& input) const;
  analysis::Runs read(const TraceInput& input, const std::vector<Words>& files) const;

  /// A warning, if ranks seem to have been taken for repeats, or repeats for ranks.
  std::optional<std::string> doubt_kind(const analysis::Runs& runs) const;
  /// Prints it.
  void check_kind(const analysis::Runs& runs) const;

 private:
  Words baseline_;
  bool are_repeats_ = false;
};

}  // namespace gpuprof::cli
