#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/trace.h"

namespace gpuprof::record {

struct EventCounts {
  uint64_t ranges = 0;
  uint64_t marks = 0;
  uint64_t calls = 0;
  uint64_t os_calls = 0;
  uint64_t mpi_calls = 0;
  uint64_t openmp_events = 0;
  uint64_t kernels = 0;
  uint64_t copies = 0;
  uint64_t memsets = 0;
  uint64_t graphs = 0;
  /// Allocations, frees and page faults.
  uint64_t memory_events = 0;
  uint64_t cpu_samples = 0;
  /// The times that a thread got a CPU.
  uint64_t switches = 0;
  /// Among the ranges.
  uint64_t left_open = 0;
  /// Among the OS and MPI calls.
  uint64_t blocked_calls = 0;

  /// Those that any process has, whether or not it uses CUDA or NVTX.
  uint64_t ambient() const { return os_calls + cpu_samples + switches; }

  uint64_t total() const {
    return ranges + marks + calls + ambient() + mpi_calls + openmp_events + kernels + copies +
           memsets + graphs + memory_events;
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
void print_diagnostics(const std::vector<Diagnostic>& diagnostics);

}  // namespace gpuprof::record
