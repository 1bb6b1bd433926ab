#include "record/launch/launch_plan.h"

#include <filesystem>

#include "base/system/console.h"
#include "base/text/text.h"
#include "record/control/output_name.h"
#include "record/launch/pytorch.h"
#include "record/launch/target.h"

namespace gpuprof::record {
namespace {

constexpr std::string_view kCollectorName = "libgpuprof_collector.so";

/// As --cudabacktrace takes them.
std::string describe_thresholds(const spool::CallThresholds& thresholds) {
  constexpr std::array kGroups = {"kernel", "memory", "sync", "other"};
  std::vector<std::string> parts;
  for (size_t i = 0; i < kGroups.size(); ++i) {
    if (thresholds.at(i) >= 0)
      parts.push_back(fmt::format("{}:{}", kGroups.at(i), thresholds.at(i)));
  }
  return join(parts, ",");
}

void describe_python(const CaptureOptions& options, Recording& recording) {
  const PythonOptions& python = options.python;
  if (python.takes_samples()) {
    recording.settings["python_sampling"] = "true";
    recording.settings["python_sampling_frequency"] =
        std::to_string(std::chrono::seconds(1) / python.interval);
  }
  std::vector<std::string> calls;
  if (python.cuda_backtraces) calls.emplace_back("cuda");
  if (python.os_backtraces) calls.emplace_back("osrt");
  if (!calls.empty()) recording.settings["python_backtrace"] = join(calls, ",");
  if (options.traces.contains("python-gil"))
    recording.settings["python_gil_threshold"] =
        std::to_string(PythonOptions::kGilThreshold.count());
}

/// What opens the first window, which tells whether the trace has the start of the run.
std::string describe_capture_start(const CaptureOptions& options) {
  if (options.flight_span) return "flight-recorder";
  if (options.trigger == spool::Trigger::kProfilerApi) return "cudaProfilerApi";
  if (options.trigger == spool::Trigger::kNvtx) return "nvtx";
  if (options.trigger == spool::Trigger::kFrame) return "frame";
  if (options.start_later) return "start-later";
  return options.delay > Nanos(0) ? "delay" : "launch";
}

}  // namespace

std::string collector_path() {
  std::string path = fmt::format("{}/lib/gpuprof/{}",
                                 parent_folder(parent_folder(own_program_path())), kCollectorName);
  if (!path_exists(path))
    throw StatusError(
        kOwnFailureStatus,
        fmt::format("the collector {} is missing; build or install gpuprof again", path));
  return path;
}

std::string own_program_path() {
  std::error_code error;
  const std::filesystem::path path = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error)
    throw StatusError(kOwnFailureStatus,
                      fmt::format("cannot read /proc/self/exe: {}; mount /proc", error.message()));
  return path;
}

Environment requested_environment(const CaptureOptions& options) {
  Environment environment = options.inherit_environment ? current_environment() : Environment();
  for (const std::string& assignment : options.variables) {
    const size_t equals = assignment.find('=');
    environment[assignment.substr(0, equals)] = assignment.substr(equals + 1);
  }
  return environment;
}

Environment with_injection(Environment environment, const CaptureOptions& options,
                           const SpoolFile& spool, std::vector<Diagnostic>& notes) {
  const std::string collector = collector_path();
  const auto inject = [&](const std::string& variable, bool is_wanted) {
    const std::string earlier = value_or(environment, variable);
    const bool is_ours = earlier.ends_with(kCollectorName);
    if (is_wanted && !earlier.empty() && !is_ours)
      warn("{} named another profiler, {}; only one can attach, so gpuprof takes its place",
           variable, earlier);
    if (is_ours) environment.erase(variable);
    if (is_wanted) environment[variable] = collector;
  };
  inject(spool::kNvtxVariable, spool.header().settings.injects_nvtx);
  inject(spool::kCudaVariable, spool.header().settings.injects_cuda);
  environment[spool::kPathVariable] = spool.path();
  environment[spool::kDescriptorVariable] = spool.descriptor_path();
  switch_on_library_ranges(options, environment);
  switch_on_pytorch_hooks(options, parent_folder(collector), environment);
  offer_openacc_tool(options, parent_folder(collector), environment);
  offer_vulkan_layer(options, parent_folder(collector), environment, notes);
  preload_hooks(options, parent_folder(collector), environment, notes);
  return environment;
}

Recording describe_run(const CaptureOptions& options, const Environment& environment) {
  Recording recording;
  recording.command = redacted_command(options.command, environment);
  recording.host = host_name();
  recording.rank = rank_from(environment);
  recording.environment = allowed_variables(environment);
  recording.settings = {{"gpuprof_version", GPUPROF_VERSION},
                        {"capture_start", describe_capture_start(options)},
                        {"trace", fmt::to_string(fmt::join(options.traces, ","))},
                        {"cuda_graph_trace", options.trace_whole_graphs ? "graph" : "node"},
                        {"cuda_trace_all_apis", options.trace_all_calls ? "true" : "false"}};
  for (const Kind* kind : kKinds) {
    const bool is_on = options.kinds[*kind] == spool::KindSwitch::kOn;
    if (is_on || (options.kinds[*kind] == spool::KindSwitch::kOff && kind->flag.has_auto))
      recording.settings[kind->flag.setting()] = is_on ? "true" : "false";
  }
  if (records_pytorch(options)) recording.settings["pytorch"] = join(*options.pytorch, ",");
  if (options.duration) recording.settings["duration"] = std::to_string(options.duration->count());
  if (options.graphics.frame_count > 0)
    recording.settings["duration_frames"] = std::to_string(options.graphics.frame_count);
  if (!options.range_end.closes_window) recording.settings["capture_range_end"] = "none";
  if (options.traces.contains("osrt"))
    recording.settings["osrt_threshold"] = std::to_string(options.os_call_threshold.count());
  if (options.backtrace_thresholds != spool::kNoCallThresholds)
    recording.settings["cudabacktrace"] = describe_thresholds(options.backtrace_thresholds);
  describe_python(options, recording);
  if (options.domain_filter != spool::DomainFilter::kNone) {
    const bool includes = options.domain_filter == spool::DomainFilter::kInclude;
    recording.settings[includes ? "nvtx_domain_include" : "nvtx_domain_exclude"] =
        join(options.filtered_domains, ",");
  }
  if (const auto version = try_read_file("/sys/module/nvidia/version"))
    recording.settings["driver_version"] = trim(*version);
  return recording;
}

}  // namespace gpuprof::record
