#pragma once

#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "events/registry.h"
#include "model/recording.h"

namespace gpuprof::record {

struct EventCounts {
  /// Of context switches, only those that gave a thread a CPU.
  PerKind<uint64_t> of_kinds{};
  /// Among the ranges.
  uint64_t left_open = 0;
  /// Among the calls.
  uint64_t blocked_calls = 0;

  /// Those that any process has, whether or not it uses CUDA or NVTX.
  uint64_t os_events() const {
    return of_kinds[kOsCall] + of_kinds[kCpuSample] + of_kinds[kContextSwitch];
  }
  uint64_t total() const { return std::accumulate(of_kinds.begin(), of_kinds.end(), uint64_t{0}); }

  /// Over the kinds that have this one's noun.
  uint64_t of_like(const Kind& kind) const {
    uint64_t count = 0;
    for (const Kind* other : kKinds) count += other->noun == kind.noun ? of_kinds[*other] : 0;
    return count;
  }
};

struct ProcessOutcome {
  int32_t pid;
  std::string name;
  EventCounts counts;
};

/// A finished trace.
struct Outcome {
  uint32_t window = 0;
  std::string path;
  Nanos duration{};
  std::vector<ProcessOutcome> processes;
  std::vector<Diagnostic> diagnostics;
};

/// Adds a diagnostic such as "3 records dropped" to `out`, unless the count is zero.
struct CountReporter {
  std::vector<Diagnostic>& out;
  std::optional<int64_t> pid = std::nullopt;

  void operator()(uint64_t count, Severity severity, const char* code, std::string_view noun,
                  std::string_view rest) const;
};

/// The closing summary, on stderr.
void print_outcome(const Outcome& outcome);

/// Warns of what was lost or not traced. Those of one kind from many processes are put together.
void print_diagnostics(const std::vector<Diagnostic>& diagnostics,
                       std::string_view lister = "gpuprof stats -r summary");

}  // namespace gpuprof::record
