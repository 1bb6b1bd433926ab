#include <algorithm>

#include "base/text.h"
#include "capture/launch_plan.h"
#include "capture/session.h"
#include "capture/target.h"
#include "cli/commands.h"
#include "import/import.h"
#include "selftest/checks.h"
#include "selftest/workload.h"

namespace gpuprof::commands {

int selftest(Options& options, const Words& words) {
  std::string timings_path;
  CaptureOptions capture;
  capture.output.clear();
  options.text("-o,--output", capture.output, "NAME", "Keep the trace as NAME.sqlite");
  options.flag("-f,--force-overwrite", capture.overwrite, "Replace a file that exists");
  // What the profiled copy of gpuprof is run with.
  options.text("--run-workload", timings_path, "", "");
  options.examples("  gpuprof selftest\n  CUDA_VISIBLE_DEVICES=1 gpuprof selftest -o second-gpu");
  if (!options.parse(words)) return 0;
  if (!timings_path.empty()) {
    selftest::run_workload(timings_path);
    return 0;
  }

  const std::string gpu = selftest::find_gpu();
  fmt::print("Testing on {}\n", printable(gpu));
  std::fflush(stdout);
  const ScratchFolder scratch;
  if (capture.output.empty()) capture.output = scratch / "selftest";
  capture.command = {own_program_path(), "selftest", "--run-workload", scratch / "timings"};
  const SessionResult result = run_session(capture);
  if (result.status != 0)
    throw StatusError(
        1, fmt::format("the workload failed with status {} under the profiler", result.status));

  const Trace trace = load_trace(result.traces.at(0), kEverything);
  const std::vector<selftest::Check> checks =
      selftest::check_trace(trace, selftest::read_timings(scratch / "timings"));
  for (const selftest::Check& check : checks)
    fmt::print("{:<6}{}: {}\n", check.holds ? "ok" : "FAIL", check.name, printable(check.detail));
  const auto failed = std::count_if(checks.begin(), checks.end(),
                                    [](const selftest::Check& check) { return !check.holds; });
  fmt::print("selftest: {} passed, {} failed\n", checks.size() - failed, failed);
  return failed == 0 ? 0 : 1;
}

}  // namespace gpuprof::commands
