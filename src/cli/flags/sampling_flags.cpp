
#include <filesystem>

#include "base/error.h"
#include "base/system/console.h"
#include "base/system/file.h"
#include "base/text/text.h"
#include "cli/flags/capture_flags.h"

namespace gpuprof::cli::commands {
namespace {

using record::sampling::Unwinding;

constexpr size_t kHighestSamplingFrequency = 20'000;
constexpr Nanos kUsualBacktraceThreshold = std::chrono::microseconds(80);

bool parse_scope(std::string_view flag, const std::string& value) {
  if (value == "system-wide") {
    warn("{}: gpuprof watches only the program's own processes, as with process-tree", flag);
    return true;
  }
  // "cpu" is what older versions of nsys call it.
  return value == "cpu" || choose(value, "none process-tree") == 1;
}

Unwinding parse_unwinding(const std::string& value) {
  if (value == "lbr") warn("--backtrace: gpuprof does not read branch records, and uses dwarf");
  if (value == "lbr" || value == "auto") return Unwinding::kDwarf;
  constexpr std::array kMethods = {Unwinding::kDwarf, Unwinding::kFramePointers, Unwinding::kNone};
  return kMethods.at(choose(value, "dwarf fp none"));
}

spool::CallThresholds parse_call_thresholds(const std::string& text) {
  constexpr std::array kGroups = {kKernelCall, kMemoryCall, kSyncCall, kOtherCall};
  spool::CallThresholds thresholds = spool::kNoCallThresholds;
  for (const std::string& part : split(text + ",", ',')) {
    const size_t colon = part.find(':');
    std::string name = part.substr(0, colon);
    if (name == "true" || name == "false") name = name == "true" ? "all" : "none";
    const size_t choice = choose(name, "kernel memory sync other all none");
    const Nanos threshold = colon == std::string::npos
                                ? kUsualBacktraceThreshold
                                : parse_duration(part.substr(colon + 1), Nanos(1));
    if (choice < kGroups.size()) {
      thresholds.at(kGroups.at(choice)) = threshold.count();
    } else {
      thresholds.fill(name == "none" ? -1 : threshold.count());
    }
  }
  return thresholds;
}

}  // namespace

void CaptureFlags::declare_sampling(Options& options, record::CaptureOptions& capture) {
  record::sampling::Request& request = capture.cpu_sampling;
  options.group("CPU samples and call stacks");
  options.parsed("-s,--sample", "SCOPE", "Sample call stacks: process-tree, or none (default)",
                 [this](const std::string& value) { samples_ = parse_scope("--sample", value); });
  options.choices("process-tree none");
  options.parsed(
      "--cpuctxsw", "SCOPE", "Record context switches: process-tree or none (default: as --sample)",
      [this](const std::string& value) { switches_ = parse_scope("--cpuctxsw", value); });
  options.choices("process-tree none");
  options.parsed("-b,--backtrace", "METHOD", "How to unwind a sample: dwarf (default), fp or none",
                 [this, &request](const std::string& value) {
                   request.unwinding = parse_unwinding(value);
                   implies_samples_ |= request.unwinding != Unwinding::kNone;
                 });
  options.choices("dwarf fp none");
  options.number("--sampling-frequency", "Samples for each second of CPU time (default: 500)",
                 [this, &request](size_t hertz) {
                   if (hertz == 0 || hertz > kHighestSamplingFrequency)
                     fail("{} is not between 1 and {}", hertz, kHighestSamplingFrequency);
                   request.interval = Nanos(std::chrono::seconds(1)) / hertz;
                   implies_samples_ = true;
                 });
  options.parsed("--cudabacktrace", "KIND[:NS],...",
                 "Record the stacks of CUDA calls that take NS or more (default: 80000): all, "
                 "kernel, memory, sync or other",
                 capture.backtrace_thresholds, parse_call_thresholds);
  options.choices("all kernel memory sync other none");
  options.parsed("--debug-symbols", "DIR:...", "Look for debug files here too",
                 [&request](const std::string& value) {
                   for (const std::string& folder : split(value, ':')) {
                     if (std::error_code error; !std::filesystem::is_directory(folder, error))
                       fail("'{}' is not a folder", folder);
                     request.debug_folders.push_back(absolute_path(folder));
                   }
                 });
}

void CaptureFlags::settle_sampling(record::CaptureOptions& capture) const {
  record::sampling::Request& request = capture.cpu_sampling;
  request.takes_samples = samples_.value_or(implies_samples_);
  request.takes_switches = switches_.value_or(request.takes_samples);
  if (capture.backtrace_thresholds != spool::kNoCallThresholds && !capture.traces.contains("cuda"))
    fail("--cudabacktrace needs the CUDA calls; add cuda to --trace");
}

}  // namespace gpuprof::cli::commands
