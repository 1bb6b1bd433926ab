#pragma once

#include "analysis/gates/gate.h"
#include "cli/flags/compared_runs.h"

namespace gpuprof::cli {

inline constexpr int kGateFailedStatus = 1;

/// `--fail-above 5%`, with the flags that go with it.
class BaselineGate {
 public:
  void declare(Options& options);

  /// Throws if the flags do not fit together, or the JUnit file could not be written.
  void settle(const TraceInput& input, bool overwrite);

  bool is_on() const { return max_percent_.has_value(); }
  /// While it is off, it has the usual limit.
  const analysis::Gate& gate() const { return gate_; }
  ComparedRuns& sides() { return sides_; }
  const std::string& junit_path() const { return junit_path_; }

  std::vector<analysis::CheckResult> judge(const analysis::Runs& base, const analysis::Runs& next,
                                           const analysis::Comparison& comparison) const;

  /// Gives the exit status. The verdict goes to stderr, which keeps machine formats valid.
  int conclude(std::span<const analysis::CheckResult> results,
               const analysis::Comparison& comparison) const;

 private:
  ComparedRuns sides_;
  std::optional<double> max_percent_;
  std::optional<analysis::Gate::Mode> mode_;
  analysis::Gate gate_;
  std::string junit_path_;
  bool overwrite_ = false;
};

/// A short recording can have too few steps for them to be found. Its counterpart may name them.
void borrow_steps(analysis::Digest& run, const analysis::Digest& other,
                  const std::function<analysis::Digest(const std::string& step)>& digest_with);

/// The comparison, with a warning if the selection bends its elapsed time.
analysis::Comparison compare_as_selected(const TraceInput& input, const analysis::Runs& base,
                                         const analysis::Runs& next, analysis::Basis basis);

/// The same, but a run without steps may first be read again, to look for those of the other side.
analysis::Comparison compare_selected(const TraceInput& input, analysis::Runs& base,
                                      analysis::Runs& next, analysis::Basis basis);

}  // namespace gpuprof::cli
