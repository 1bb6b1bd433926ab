#include "cli/flags/capture_flags.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/system/console.h"
#include "base/text/text.h"

namespace gpuprof::cli::commands {
namespace {

constexpr auto kTraces = std::to_array<std::string_view>({"cuda",
                                                          "nvtx",
                                                          "osrt",
                                                          "cublas",
                                                          "cublas-verbose",
                                                          "cudnn",
                                                          "cusparse",
                                                          "cusolver",
                                                          "cusolver-verbose",
                                                          "cudla",
                                                          "nccl",
                                                          "nvshmem",
                                                          "mpi",
                                                          "ucx",
                                                          "oshmem",
                                                          "openmp",
                                                          "openacc",
                                                          "python-gil",
                                                          "vulkan",
                                                          "vulkan-annotations",
                                                          "opengl",
                                                          "opengl-annotations",
                                                          "nvvideo"});

void set_traces(const Words& names, record::CaptureOptions& capture) {
  const Words known = split(
      "cuda nvtx none cuda-hw cuda-sw osrt cudnn cublas cublas-verbose cusparse cusparse-verbose "
      "cusolver cusolver-verbose cudla cudla-verbose nvmedia tegra-accelerators nccl nvshmem mpi "
      "oshmem ucx openmp openacc opengl opengl-annotations vulkan vulkan-annotations nvvideo "
      "syscall python-gil gds",
      ' ');
  Words lacking;
  capture.traces.clear();
  for (std::string name : names) {
    if (name == "cuDNN" || name == "cuDNN-verbose") name = "cudnn";
    // These libraries have no more to tell.
    if (name == "cusparse-verbose" || name == "cudla-verbose") name.resize(name.find('-'));
    if (!holds(known, name)) {
      const std::string near = suggestion(name, known);
      fail("--trace: unknown trace '{}'{}", name,
           near.empty() ? fmt::format("; use {} or none", fmt::join(kTraces, ", ")) : near);
    }
    if (name == "cuda" || name.starts_with("cuda-")) {
      capture.traces.emplace("cuda");
    } else if (holds(kTraces, name)) {
      capture.traces.insert(name);
    } else if (name != "none") {
      lacking.push_back(name);
    }
  }
  // As in nsys, since a construct is of little use without its kernels.
  if (capture.traces.contains("openacc")) capture.traces.emplace("cuda");
  for (const std::string api : {"vulkan", "opengl"}) {
    if (capture.traces.contains(api + "-annotations")) capture.traces.insert(api);
  }
  if (!lacking.empty()) warn("gpuprof cannot trace {}; the rest is recorded", join(lacking, ", "));
}

/// A comma starts another variable only before NAME=, so CUDA_VISIBLE_DEVICES=0,1 stays whole.
void add_variables(const std::string& text, Words& variables) {
  const auto is_assignment = [](const std::string& part) {
    const size_t name_end =
        part.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_");
    return name_end != std::string::npos && name_end > 0 && part[name_end] == '=' &&
           !is_digit(part[0]);
  };
  if (!is_assignment(text)) fail("write it as NAME=value");
  for (const std::string& part : split(text + ",", ',')) {
    if (is_assignment(part)) {
      variables.push_back(part);
    } else {
      variables.back() += "," + part;
    }
  }
}

int parse_signal(const std::string& text) {
  if (const auto number = parse_integer(text); number && *number > 0 && *number < NSIG)
    return static_cast<int>(*number);
  constexpr std::array kSignals = {0, SIGTERM, SIGKILL, SIGINT, SIGHUP, SIGQUIT};
  return kSignals.at(choose(to_lower(text), "none sigterm sigkill sigint sighup sigquit"));
}

uint64_t parse_size_limit(const std::string& text) {
  const uint64_t size = parse_size(text);
  if (size < uint64_t{1} << 20 || size > uint64_t{64} << 30)
    fail("'{}' is not between 1M and 64G", text);
  return size;
}

record::RangeEnd parse_range_end(const std::string& text) {
  const Words parts = split(text + ":", ':');
  const std::string& action = parts.front();
  choose(action, "none stop stop-shutdown repeat repeat-shutdown");
  const bool repeats = action.starts_with("repeat");
  record::RangeEnd end{action != "none", repeats ? 0U : 1U, repeats, action.ends_with("-shutdown")};
  if (parts.size() > 1 || action == "repeat-shutdown") {
    const int64_t count = parts.size() > 1 ? parse_integer(parts[1]).value_or(0) : 0;
    if (!repeats || count < 1 || count > INT32_MAX)
      fail("'{}' has no usable count; write it like repeat:3 or repeat-shutdown:3", text);
    end.windows = static_cast<uint32_t>(count);
  }
  return end;
}

void declare_tracing(Options& options, record::CaptureOptions& capture, Words& traces) {
  options.group("What to trace");
  options.list("-t,--trace", traces, "NAME,...",
               fmt::format("{} or none (default: cuda,nvtx,osrt)", fmt::join(kTraces, ", ")));
  options.choices(fmt::format("{} none", fmt::join(kTraces, " ")));
  options.parsed("--osrt-threshold", "NS",
                 "Record OS calls that take at least this long (default: 1000)",
                 capture.os_call_threshold, parse_duration, Nanos(1));
  options.parsed("--mpi-impl", "openmpi|mpich", "Not needed: the MPI is recognised when it starts",
                 [](const std::string& value) { choose(value, "openmpi mpich"); });
  options.parsed(
      "--cuda-graph-trace", "node|graph",
      "Record each node of a CUDA graph (default), or only the whole", capture.trace_whole_graphs,
      [](auto& text) { return choose(text.substr(0, text.find(':')), "node graph") == 1; });
  options.flag("--cuda-trace-all-apis", capture.trace_all_calls,
               "Keep trivial calls such as cudaGetDevice");
  options.parsed("--cuda-flush-interval", "MS",
                 "How often CUDA records are collected; 0 for no timer (default: 100)",
                 capture.flush_interval, parse_duration, std::chrono::milliseconds(1));
  const auto filter = [&capture](spool::DomainFilter kind) {
    return [&capture, kind](const std::string& names) {
      if (capture.domain_filter != spool::DomainFilter::kNone && capture.domain_filter != kind)
        fail("domains can be included or excluded, not both");
      capture.domain_filter = kind;
      append(capture.filtered_domains, split(names, ','));
    };
  };
  options.parsed("--nvtx-domain-include", "NAME,...",
                 "Record only these NVTX domains; 'default' is the unnamed one",
                 filter(spool::DomainFilter::kInclude));
  options.parsed("--nvtx-domain-exclude", "NAME,...", "Record all NVTX domains but these",
                 filter(spool::DomainFilter::kExclude));
  options.parsed("--spool-size", "SIZE", "The most shared memory to use (default: 256M)",
                 capture.spool_size, parse_size_limit);
  options.text("--spool-dir", capture.spool_folder, "DIR",
               "Where it goes (default: /dev/shm if roomy, else a local disk)");
}

void set_sampled_devices(const std::string& value, record::GpuSampling& sampling) {
  using enum record::GpuSampling::Devices;
  if (value.empty() || !is_digit(value.front())) {
    constexpr std::array kChoices = {kNone, kInUse, kVisible, kAll};
    sampling.devices = kChoices.at(choose(value, "none in-use cuda-visible all"));
    return;
  }
  sampling.devices = kListed;
  for (const std::string& word : split(value, ',')) {
    const int64_t index = parse_integer(word).value_or(-1);
    if (index < 0 || index > UINT8_MAX)
      fail("'{}' is not a GPU's number; gpuprof status lists them", word);
    sampling.listed.push_back(static_cast<uint32_t>(index));
  }
}

void declare_devices(Options& options, record::CaptureOptions& capture) {
  options.group("Devices and memory");
  options.parsed(
      "--gpu-metrics-devices", "WHICH",
      "The GPUs to sample: in-use (default), cuda-visible, all, none, or N,...",
      [&](const std::string& value) { set_sampled_devices(value, capture.gpu_sampling); });
  options.choices("in-use cuda-visible all none");
  options.number("--gpu-metrics-frequency", "Samples a second (default: 10)", [&](size_t hertz) {
    constexpr size_t kFastest = 200;
    if (hertz == 0) fail("it must be 1 or more; --gpu-metrics-devices=none turns sampling off");
    if (hertz > kFastest)
      warn("--gpu-metrics-frequency: sampling at {} Hz, since NVML has nothing new more often",
           kFastest);
    capture.gpu_sampling.interval = Nanos(std::chrono::seconds(1)) / std::min(hertz, kFastest);
  });
  for (const Kind* kind : kKinds) {
    if (kind->flag.name.empty()) continue;
    options.flag(std::string(kind->flag.name), std::string(kind->flag.help), kind->flag.has_auto,
                 [&choice = capture.kinds[*kind]](std::optional<bool> is_on) {
                   using enum spool::KindSwitch;
                   choice = !is_on ? kDefault : *is_on ? kOn : kOff;
                 });
  }
}

void declare_windows(Options& options, record::CaptureOptions& capture) {
  options.group("When to record");
  options.parsed("-y,--delay", "SECONDS", "Start this long after launch",
                 [&](const std::string& value) { capture.delay = parse_duration(value); });
  options.parsed("-d,--duration", "SECONDS", "Stop after this long, and end the program",
                 [&](const std::string& value) {
                   const Nanos duration = parse_duration(value);
                   capture.duration = duration > Nanos(0) ? std::optional(duration) : std::nullopt;
                 });
  options.parsed("--kill", "SIGNAL", "How to end it: sigterm (default), sigkill, a number, or none",
                 capture.kill_signal, parse_signal);
  options.parsed(
      "--wait", "all|primary", "Wait for all its processes (default), or only the first",
      [&](const std::string& value) { capture.wait_for_all = choose(value, "all primary") == 0; });
  options.parsed("-c,--capture-range", "KIND", "Record only within cudaProfilerApi or nvtx ranges",
                 [&](const std::string& value) {
                   using enum spool::Trigger;
                   constexpr std::array kTriggers = {kNone, kProfilerApi, kNvtx};
                   capture.trigger = kTriggers.at(choose(value, "none cudaProfilerApi nvtx"));
                 });
  options.choices("none cudaProfilerApi nvtx");
  options.text("-p,--nvtx-capture", capture.nvtx_trigger, "RANGE",
               "The NVTX range: NAME, NAME@DOMAIN or NAME@*");
  options.parsed("--capture-range-end", "ACTION",
                 "stop-shutdown (default), stop, none, repeat[:N] or repeat-shutdown:N",
                 capture.range_end, parse_range_end);
  options.choices("stop-shutdown stop none repeat repeat-shutdown");
  options.flag("-Y,--start-later", capture.start_later, "Wait for gpuprof start");
  options.text("--session-new", capture.session_name, "NAME",
               "Name the session, for start, stop and snapshot");
  options.parsed("--flight-recorder", "SECONDS",
                 "Keep only the recent past; write it on snapshot and at the end",
                 [&](const std::string& value) {
                   capture.flight_span = parse_duration(value);
                   if (capture.flight_span == Nanos(0)) fail("the span must be more than zero");
                 });
  options.parsed("--flight-recorder-size", "SIZE", "The most disk space for it (default: 1G)",
                 capture.flight_size, parse_size_limit);
}

// Not --run-as or --command-file, without which the program would run in another way.
void declare_nsys_flags(Options& options) {
  const auto lacking = [&options](const std::string& harmless_value, std::string_view names) {
    for (const std::string& name : split(names, ' ')) {
      if (std::ranges::none_of(kKinds, [&](const Kind* kind) { return kind->flag.name == name; }))
        options.lacking(name, harmless_value);
    }
  };
  lacking("none", "--accelerator-trace --dask --event-sample --gpu-video-devices");
  lacking("false",
          "--nic-metrics --cuda-event-trace --resolve-symbols "
          "--osrt-file-access --storage-metrics --ftrace-keep-user-config --soc-metrics");
  lacking("true",
          "-w,--show-output -x,--stop-on-exit --trace-fork-before-exec --discard-environment "
          "--flush-on-cudaprofilerstop --stop-on-range-end");
  lacking("process-tree", "--cuda-trace-scope");
  lacking("",
          "--after-collection-start --after-report-ready --cpu-core-events --cpu-core-metrics "
          "--cpu-socket-events --cpu-socket-metrics --cudabacktrace-threshold "
          "--event-sampling-frequency --event-sampling-interval "
          "--event-sampling-multiplex-interval --ftrace --gpu-metrics-set --hotkey-capture "
          "--ib-net-info-devices --ib-net-info-files --ib-net-info-output --nccl-trace --os-events "
          "--osrt-backtrace-depth --osrt-backtrace-stack-size --osrt-backtrace-threshold "
          "--python-functions-trace --samples-per-backtrace "
          "--sampling-period --sampling-trigger --soc-metrics-frequency --soc-metrics-set");
}

void check_combination(record::CaptureOptions& capture) {
  if (!capture.nvtx_trigger.empty() && capture.trigger == spool::Trigger::kNone)
    capture.trigger = spool::Trigger::kNvtx;
  if (capture.nvtx_trigger.empty() == (capture.trigger == spool::Trigger::kNvtx))
    fail("-c nvtx and -p NAME go together; give both or neither");
  const bool has_trigger = capture.trigger != spool::Trigger::kNone;
  const bool has_delay = capture.delay > Nanos(0);
  if (has_delay ? has_trigger || capture.start_later : has_trigger && capture.start_later)
    fail("--delay, --capture-range and --start-later each say when to start; give only one");
  if (capture.flight_span && (has_trigger || has_delay || capture.duration))
    fail("--flight-recorder always records, so it takes no --delay, --duration or --capture-range");
  if (!has_trigger) capture.range_end = {};
  if (parse_integer(capture.session_name))
    fail("--session-new {}: a number would pass for a session's id; start it with a letter",
         capture.session_name);
}

}  // namespace

void CaptureFlags::declare(Options& options, record::CaptureOptions& capture) {
  options.parsed("-e,--env-var", "NAME=VALUE", "Set a variable for the program",
                 [&](const std::string& text) { add_variables(text, capture.variables); });
  options.flag("-n,--inherit-environment", capture.inherit_environment,
               "If false, pass on only the -e variables");
  declare_tracing(options, capture, traces_);
  declare_pytorch(options, capture);
  declare_sampling(options, capture);
  declare_python(options, capture);
  declare_devices(options, capture);
  declare_windows(options, capture);
  declare_graphics(options, capture);
  declare_nsys_flags(options);
}

void CaptureFlags::settle(record::CaptureOptions& capture) const {
  if (!traces_.empty()) set_traces(traces_, capture);
  check_combination(capture);
  settle_graphics(capture);
  settle_sampling(capture);
  settle_python(capture);
}

}  // namespace gpuprof::cli::commands
