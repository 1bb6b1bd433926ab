#pragma once

#include "cli/flags/baseline_gate.h"
#include "cli/flags/table_output.h"

namespace gpuprof::cli {

/// The gate, beside the reports of `stats`. Without its flags it does nothing.
class StatsGate {
 public:
  void declare(Options& options) { gate_.declare(options); }
  bool is_on() const { return gate_.is_on(); }

  /// Reads the baseline and any repeats, so that a mistake in them ends the command before anything
  /// is printed. Leaves one run in `input`, and returns what that must be loaded with.
  Parts prepare(TraceInput& input, const TableOutput& output);

  /// Gives the exit status. In Markdown, the verdict comes before what `write_reports` prints.
  int judge(const TraceInput& input, const Trace& trace, const TableOutput& output,
            const std::function<void()>& write_reports);

 private:
  BaselineGate gate_;
  analysis::Runs baseline_;
  analysis::Runs runs_;
};

}  // namespace gpuprof::cli
