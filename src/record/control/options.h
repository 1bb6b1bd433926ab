#pragma once

#include <csignal>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "events/registry.h"
#include "inject/spool/layout.h"
#include "record/python/python_options.h"
#include "record/sampling/observations.h"

namespace gpuprof::record {

/// What follows the end of a capture range.
struct RangeEnd {
  bool closes_window = true;
  /// Zero for no limit.
  uint32_t windows = 1;
  bool numbers_outputs = false;
  bool ends_target = true;
};

/// Which GPUs to sample.
struct GpuSampling {
  enum class Devices : uint8_t { kNone, kInUse, kVisible, kAll, kListed };
  Devices devices = Devices::kInUse;
  /// NVML's numbers.
  std::vector<uint32_t> listed;
  Nanos interval = std::chrono::milliseconds(100);

  bool ignores_cuda_visibility() const {
    return devices == Devices::kAll || devices == Devices::kListed;
  }
};

struct CaptureOptions {
  std::vector<std::string> command;
  /// NAME=value, added to the target's environment.
  std::vector<std::string> variables;
  bool inherit_environment = true;
  /// Whether the caller has anything to print afterwards. If not, the target alone holds stdout.
  bool keeps_stdout = true;
  /// Another run follows, which needs all that gpuprof inherited.
  bool keeps_descriptors = false;

  std::string output = "report%n";
  bool overwrite = false;
  /// The extensions of files that will be written beside the trace, and so are checked with it.
  std::vector<std::string> companions;

  /// Names as --trace takes them.
  std::set<std::string, std::less<>> traces = {"cuda", "nvtx", "osrt"};
  Nanos os_call_threshold = std::chrono::microseconds(1);
  bool trace_all_calls = false;
  bool trace_whole_graphs = false;
  PerKind<spool::KindSwitch> kinds{};
  GpuSampling gpu_sampling;
  sampling::Request cpu_sampling;
  spool::CallThresholds backtrace_thresholds = spool::kNoCallThresholds;
  PythonOptions python;
  /// Whether labels and groups are wanted follows from `traces`.
  spool::GraphicsSettings graphics;
  /// Zero for no timer.
  Nanos flush_interval = std::chrono::milliseconds(100);
  spool::DomainFilter domain_filter = spool::DomainFilter::kNone;
  std::vector<std::string> filtered_domains;
  /// The values of --pytorch: nothing without the flag, and empty for none.
  std::optional<std::vector<std::string>> pytorch;

  uint64_t spool_size = uint64_t{256} << 20;
  /// Chosen by itself if empty.
  std::string spool_folder;

  Nanos delay{};
  std::optional<Nanos> duration;
  /// Zero leaves the target running.
  int kill_signal = SIGTERM;
  bool wait_for_all = true;

  spool::Trigger trigger = spool::Trigger::kNone;
  /// NAME, NAME@DOMAIN or NAME@*
  std::string nvtx_trigger;
  RangeEnd range_end;

  bool start_later = false;
  std::string session_name;
  std::optional<Nanos> flight_span;
  uint64_t flight_size = uint64_t{1} << 30;
};

spool::PythonSettings python_settings(const CaptureOptions& options);

/// What the collectors need to know. Throws if a name is too long for it.
spool::Settings collector_settings(const CaptureOptions& options);

}  // namespace gpuprof::record
