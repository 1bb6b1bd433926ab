#pragma once

#include <map>
#include <string>
#include <vector>

#include "machine/selftest/workload.h"
#include "model/trace.h"

namespace gpuprof::machine::selftest {

struct Check {
  /// Only the first two count in the result.
  enum Verdict : uint8_t { kPassed, kFailed, kSkipped, kNotice };

  static Check that(bool holds, std::string name, std::string detail) {
    return {holds ? kPassed : kFailed, std::move(name), std::move(detail)};
  }

  Verdict verdict;
  std::string name;
  std::string detail;
};

/// What NVML says while the workload is not running.
struct NvmlBaseline {
  /// Empty if it gives samples.
  std::string why_unusable;
  /// How long it took to start and to describe the machine.
  Nanos start_time{};
  /// By the GPU's UUID, for those that list their processes.
  std::map<std::string, int64_t> process_counts;

  void serialize(auto& archive) { archive(start_time, process_counts); }
};

/// Each compares a trace of a workload with what that workload is known to do.
std::vector<Check> check_trace(const Trace& trace, const WorkloadReport& report,
                               const NvmlBaseline& baseline);
Check check_window(const Trace& trace);

/// The most processes other than the workload that are known to have used its GPU.
std::optional<int64_t> count_other_users(const Trace& trace, const NvmlBaseline& baseline);

Check check_gpu_samples(const Trace& trace, const NvmlBaseline& baseline);
Check check_gpu_sharing(const Trace& trace, const NvmlBaseline& baseline);

}  // namespace gpuprof::machine::selftest
