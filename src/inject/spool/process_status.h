#pragma once

#include <cstdint>
#include <optional>

namespace gpuprof::spool {

/// From /proc/PID/stat.
struct ProcessStatus {
  int32_t parent_pid = 0;
  uint64_t start_ticks = 0;
  /// It has ended and waits to be reaped.
  bool is_zombie = false;
  bool is_stopped = false;
};

/// Zero for the calling process.
std::optional<ProcessStatus> process_status(int32_t pid);

enum class Namespace : uint8_t { kPid, kTime };

/// A number that is the same for processes whose pids, or clocks, mean the same. Zero if unknown.
uint64_t own_namespace(Namespace kind);

/// How far this time namespace's CLOCK_MONOTONIC is ahead of the machine's, in nanoseconds.
int64_t own_time_namespace_offset();

/// Reads a small file into `buffer`, with a NUL in place of its last newline. Allocates nothing.
bool read_small_file(const char* path, char* buffer, uint32_t size);

}  // namespace gpuprof::spool
