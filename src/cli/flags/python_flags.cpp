#include <algorithm>

#include "base/system/console.h"
#include "base/text/text.h"
#include "cli/flags/capture_flags.h"
#include "record/launch/pytorch.h"

namespace gpuprof::cli::commands {
namespace {

constexpr size_t kHighestPythonFrequency = 2000;

}  // namespace

void CaptureFlags::declare_python(Options& options, record::CaptureOptions& capture) {
  record::PythonOptions& python = capture.python;
  options.group("Python");
  options.flag("--python-sampling", "Sample the stacks of Python's threads, running or not", false,
               [&python](std::optional<bool> is_on) { python.samples = is_on; });
  options.number("--python-sampling-frequency",
                 "Python samples a second (default: 1000, or down to 250 to spare the program)",
                 [&python](size_t given) {
                   const size_t hertz = std::clamp<size_t>(given, 1, kHighestPythonFrequency);
                   if (hertz != given)
                     warn("--python-sampling-frequency: {} is not between 1 and {}; using {}",
                          given, kHighestPythonFrequency, hertz);
                   python.interval = Nanos(std::chrono::seconds(1)) / hertz;
                   python.has_given_frequency = true;
                 });
  options.parsed("--python-backtrace", "[CALLS,...]",
                 "Record the Python stacks of long calls: cuda, osrt or none; alone, both",
                 [this](const std::string& value) {
                   python_backtraces_.emplace();
                   if (value == "true") return;
                   for (const std::string& calls : split(value + ",", ',')) {
                     choose(calls == "false" ? "none" : calls, "cuda osrt none");
                     python_backtraces_->push_back(calls);
                   }
                 });
  options.choices("cuda osrt none");
  options.bare_value("true");
}

void CaptureFlags::settle_python(record::CaptureOptions& capture) const {
  record::PythonOptions& python = capture.python;
  if (!python.samples && (python.has_given_frequency || record::records_pytorch(capture))) {
    python.samples = true;
    python.are_samples_implied = !python.has_given_frequency;
  }
  if (!python_backtraces_) return;
  const bool takes_all = python_backtraces_->empty();
  const auto takes = [&](const std::string& calls) {
    const bool is_traced = capture.traces.contains(calls);
    if (!is_traced && holds(*python_backtraces_, calls))
      warn("--python-backtrace={0} records nothing without those calls; add {0} to --trace", calls);
    return is_traced && (takes_all || holds(*python_backtraces_, calls));
  };
  python.cuda_backtraces = takes("cuda");
  python.os_backtraces = takes("osrt");
  if (takes_all && !python.cuda_backtraces && !python.os_backtraces)
    warn("--python-backtrace records nothing without calls; add cuda or osrt to --trace");
}

}  // namespace gpuprof::cli::commands
