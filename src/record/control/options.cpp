#include "record/control/options.h"

#include "base/text/text.h"
#include "inject/spool/process_status.h"
#include "record/launch/launch_plan.h"

namespace gpuprof::record {
namespace {

template <size_t Size>
void store_text(std::array<char, Size>& field, std::string_view text, std::string_view flag) {
  if (text.size() >= Size) fail("{} is too long: the limit is {} bytes", flag, Size - 1);
  text.copy(field.data(), text.size());
}

}  // namespace

spool::PythonSettings python_settings(const CaptureOptions& options) {
  const PythonOptions& python = options.python;
  return {python.takes_samples(), options.traces.contains("python-gil"), python.cuda_backtraces,
          python.os_backtraces ? PythonOptions::kOsThreshold.count() : -1,
          PythonOptions::kGilThreshold.count()};
}

spool::Settings collector_settings(const CaptureOptions& options) {
  spool::Settings settings;
  settings.injects_nvtx = options.traces.contains("nvtx") || !library_domains(options).empty() ||
                          options.trigger == spool::Trigger::kNvtx;
  settings.injects_cuda =
      options.traces.contains("cuda") || options.trigger == spool::Trigger::kProfilerApi;
  settings.pid_namespace = spool::own_namespace(spool::Namespace::kPid);
  settings.time_namespace = spool::own_namespace(spool::Namespace::kTime);
  settings.trace_cuda = options.traces.contains("cuda");
  settings.trace_all_calls = options.trace_all_calls;
  settings.trace_whole_graphs = options.trace_whole_graphs;
  std::ranges::copy(options.kinds, settings.kinds.begin());
  settings.trace_os_calls = options.traces.contains("osrt");
  settings.os_call_threshold = options.os_call_threshold.count();
  settings.backtrace_thresholds = options.backtrace_thresholds;
  settings.copies_call_stacks = options.backtrace_thresholds != spool::kNoCallThresholds;
  settings.python = python_settings(options);
  if (settings.python.has_cuda_backtraces && !settings.copies_call_stacks)
    settings.backtrace_thresholds.fill(PythonOptions::kCudaThreshold.count());
  settings.graphics = options.graphics;
  settings.graphics.has_vulkan_labels = options.traces.contains("vulkan-annotations");
  settings.graphics.has_opengl_groups = options.traces.contains("opengl-annotations");
  settings.always_timed = options.flight_span.has_value();
  // A range that opens a window must be ordered exactly against the window's edges.
  settings.has_steady_ticks =
      options.trigger == spool::Trigger::kNone &&
      try_read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource") == "tsc\n";
  settings.flush_interval = options.flush_interval.count();

  settings.trigger = options.trigger;
  settings.trigger_closes_window = options.range_end.closes_window;
  settings.trigger_limit = options.range_end.windows == 0 ? UINT32_MAX : options.range_end.windows;
  const std::string& trigger = options.nvtx_trigger;
  const size_t at = trigger.rfind('@');
  const std::string domain = at == std::string::npos ? "" : trigger.substr(at + 1);
  store_text(settings.trigger_name, trigger.substr(0, at), "--nvtx-capture");
  store_text(settings.trigger_domain, domain, "--nvtx-capture");
  settings.trigger_in_any_domain = domain == "*";

  // A trigger or a library needs NVTX's hooks even when no other range is to be recorded.
  const bool has_nvtx = options.traces.contains("nvtx");
  settings.domain_filter = has_nvtx ? options.domain_filter : spool::DomainFilter::kInclude;
  std::vector<std::string> domains;
  if (settings.domain_filter == spool::DomainFilter::kInclude) domains = library_domains(options);
  if (has_nvtx) append(domains, options.filtered_domains);
  if (!domains.empty())
    store_text(settings.filtered_domains, "\n" + join(domains, "\n") + "\n",
               "the list of NVTX domains");
  return settings;
}

}  // namespace gpuprof::record
