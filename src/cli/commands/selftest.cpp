#include <fcntl.h>

#include <algorithm>
#include <map>

#include "base/bytes.h"
#include "base/text/text.h"
#include "cli/checks/machine_checks.h"
#include "cli/commands/commands.h"
#include "record/control/session.h"
#include "record/launch/launch_plan.h"
#include "record/launch/target.h"
#include "storage/import/import.h"

namespace gpuprof::cli::commands {
namespace {

using machine::selftest::Check;

/// The recorder lists a GPU's processes twice a second.
constexpr Nanos kTimeForNvmlSamples = std::chrono::milliseconds(1200);

std::string as_seconds_flag(std::string_view flag, Nanos time) {
  return fmt::format("{}={:.3f}", flag, std::chrono::duration<double>(time).count());
}

/// Profiles another gpuprof, which runs a workload. Gives the trace, if there is one.
std::optional<Trace> record_workload(record::CaptureOptions capture, const Words& flags,
                                     Nanos time_limit) {
  capture.command = {record::own_program_path(), "selftest",
                     as_seconds_flag("--timeout", time_limit)};
  append(capture.command, flags);
  const record::SessionResult result = record::run_session(capture);
  if (result.status == 128 + SIGALRM)
    throw record::StatusError(1,
                              fmt::format("the workload did not end within {} under the profiler; "
                                          "raise --timeout if the GPU is only busy",
                                          human_duration(time_limit)));
  if (result.status != 0)
    throw record::StatusError(
        1, fmt::format("the workload failed with status {} under the profiler", result.status));
  if (result.traces.empty()) return std::nullopt;
  return storage::load_traces({result.traces.front()}, kEverything);
}

std::vector<Check> run_main_checks(const record::CaptureOptions& capture,
                                   const std::string& report_path, Nanos time_limit) {
  machine::selftest::NvmlBaseline baseline = probe_nvml(time_limit);
  const bool has_nvml = baseline.why_unusable.empty();
  const Nanos life = has_nvml ? kTimeForNvmlSamples + 2 * baseline.start_time : Nanos(0);
  const std::optional<Trace> trace = record_workload(
      capture, {"--run-workload", report_path, as_seconds_flag("--workload-life", life)},
      time_limit);
  if (!trace) throw record::StatusError(1, "the workload left no trace");
  if (has_nvml) {
    // Another user of the GPU may have started meanwhile.
    for (const auto& [uuid, count] : probe_nvml(time_limit).process_counts)
      baseline.process_counts[uuid] = std::max(baseline.process_counts[uuid], count);
  }
  const std::string report = File::open(report_path, O_RDONLY).read_to_end();
  return check_trace(*trace, first_value<machine::selftest::WorkloadReport>(report), baseline);
}

Check run_window_check(const std::string& output, Nanos time_limit) {
  record::CaptureOptions capture;
  capture.output = output;
  capture.gpu_sampling.devices = record::GpuSampling::Devices::kNone;
  capture.trigger = spool::Trigger::kProfilerApi;
  capture.range_end.ends_target = false;
  try {
    const std::optional<Trace> trace = record_workload(capture, {"--window-workload"}, time_limit);
    if (trace) return machine::selftest::check_window(*trace);
    return {Check::kFailed, "capture window", "cuProfilerStart opened none"};
  } catch (const record::StatusError& error) {
    return {Check::kFailed, "capture window", error.what()};
  }
}

/// Gives the exit status.
int print_checks(const std::vector<Check>& checks) {
  const std::map<Check::Verdict, const char*> labels = {{Check::kPassed, "ok"},
                                                        {Check::kFailed, "FAIL"},
                                                        {Check::kSkipped, "skip"},
                                                        {Check::kNotice, "note"}};
  for (const Check& check : checks)
    fmt::print("{:<6}{}: {}\n", labels.at(check.verdict), check.name, printable(check.detail));
  const auto failed = std::ranges::count(checks, Check::kFailed, &Check::verdict);
  fmt::print("selftest: {} passed, {} failed\n",
             std::ranges::count(checks, Check::kPassed, &Check::verdict), failed);
  return failed == 0 ? 0 : 1;
}

}  // namespace

int selftest(Options& options, const Words& words) {
  record::CaptureOptions capture;
  capture.output.clear();
  Nanos time_limit = std::chrono::seconds(60);
  options.text("-o,--output", capture.output, "NAME", "Keep the trace as NAME.sqlite");
  options.flag("-f,--force-overwrite", capture.overwrite, "Replace a file that exists");
  options.parsed("--timeout", "SECONDS", "Give up on a step that takes longer (default 60)",
                 [&](const std::string& value) {
                   time_limit = parse_duration(value);
                   if (time_limit < std::chrono::seconds(1) || time_limit > std::chrono::hours(24))
                     fail("it must be between a second and a day");
                 });
  // What the profiled copies of gpuprof are run with.
  std::string report_path;
  Nanos life{};
  bool runs_window = false;
  options.text("--run-workload", report_path, "", "");
  options.parsed("--workload-life", "", "",
                 [&](const std::string& value) { life = parse_duration(value); });
  options.flag("--window-workload", runs_window, "");
  options.examples("  gpuprof selftest\n  CUDA_VISIBLE_DEVICES=1 gpuprof selftest -o second-gpu");
  if (!options.parse(words)) return 0;
  if (runs_window || !report_path.empty()) machine::selftest::set_time_limit(time_limit + life);
  if (runs_window) {
    machine::selftest::run_window_workload();
    return 0;
  }
  if (!report_path.empty()) {
    const auto report = machine::selftest::run_workload(record::collector_path(), life);
    File::open(report_path, O_WRONLY | O_CREAT | O_EXCL).write(to_bytes(report));
    return 0;
  }

  fmt::print("Testing on {}\n", printable(probe_gpu(time_limit)));
  std::fflush(stdout);
  const ScratchFolder scratch;
  if (capture.output.empty()) capture.output = scratch / "selftest";
  std::vector<Check> checks = run_main_checks(capture, scratch / "report", time_limit);
  checks.push_back(run_window_check(scratch / "window", time_limit));
  return print_checks(checks);
}

}  // namespace gpuprof::cli::commands
