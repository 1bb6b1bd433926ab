#include "base/error.h"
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
                 [&python](size_t hertz) {
                   if (hertz == 0 || hertz > kHighestPythonFrequency)
                     fail("{} is not between 1 and {}", hertz, kHighestPythonFrequency);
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
  if (!python.samples && (python.has_given_frequency || record::records_pytorch(capture)))
    python.samples = true;
  if (!python_backtraces_) return;
  const bool takes_all = python_backtraces_->empty();
  const auto takes = [&](const std::string& calls) {
    const bool is_traced = capture.traces.contains(calls);
    if (!is_traced && holds(*python_backtraces_, calls))
      fail("--python-backtrace={0} needs those calls; add {0} to --trace", calls);
    return is_traced && (takes_all || holds(*python_backtraces_, calls));
  };
  python.cuda_backtraces = takes("cuda");
  python.os_backtraces = takes("osrt");
  if (takes_all && !python.cuda_backtraces && !python.os_backtraces)
    fail("--python-backtrace needs calls; add cuda or osrt to --trace");
}

}  // namespace gpuprof::cli::commands
