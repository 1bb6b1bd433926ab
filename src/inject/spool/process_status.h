#pragma once

#include <cstdint>
#include <optional>

#include "inject/spool/layout.h"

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

// How the reader learns that a writer has gone, so that it can take its room back.

/// For a process whose pid means nothing to the reader. Locks a byte of the spool's file until the
/// process ends or calls exec, without keeping a descriptor. False if that cannot be done.
bool take_life_lock(const char* spool_path, uint32_t serial);

/// `spool_descriptor` is the spool's file, or negative. In doubt, the process lives.
bool is_gone(const ProcessIdentity& identity, int spool_descriptor = -1);

/// True if `later` can exist only because `earlier` has called exec or ended.
bool replaces(const ProcessIdentity& later, const ProcessIdentity& earlier);

}  // namespace gpuprof::spool
