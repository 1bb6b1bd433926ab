#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "spool/writer.h"

// What the collector exports for the preloaded libraries in hooks/. They are built together with
// it, so none of this is stable.

namespace gpuprof::collector {

class Process;

/// One thread's OS calls. It lives in the hooks' static TLS, because a signal handler cannot safely
/// reach that of a library which may have been loaded late.
struct OsCallThread {
  Process* process = nullptr;
  std::optional<spool::StreamWriter> stream;
  int32_t tid = 0;
  uint32_t calls = 0;
  /// Calls by signal handlers that came while a record was being made, and are not yet tallied.
  std::atomic<uint32_t> interruptions = 0;
  std::array<char, 16> name{};
  bool is_busy = false;
  bool has_exited = false;
};

struct OsCall {
  /// In spool::kOsCalls.
  uint32_t number;
  int32_t result;
  spool::Timestamp start;
  spool::Timestamp end;
  const void* caller;
};

struct OsCallSettings {
  int64_t threshold = 0;
  /// Null if no calls are wanted.
  spool::ClockFunction* clock = nullptr;
};

/// Goes into the spool when it is first used.
struct LibraryName {
  const char* text;
  /// Zero until then.
  std::atomic<uint64_t> handle = 0;
};

struct LibraryCall {
  LibraryCallKind kind;
  spool::Timestamp start;
  spool::Timestamp end;
  LibraryCallDetails details = {};
  /// Zero for the calling thread.
  int32_t tid = 0;
};

}  // namespace gpuprof::collector

extern "C" {

[[gnu::visibility("default")]] void gpuprof_start_os_calls(
    gpuprof::collector::OsCallSettings* settings);

/// Async-signal-safe, and safe within malloc.
[[gnu::visibility("default")]] void gpuprof_record_os_call(gpuprof::collector::OsCallThread* thread,
                                                           const gpuprof::collector::OsCall* call);

/// False if gpuprof did not start this process tree. None of the following may be called then.
[[gnu::visibility("default")]] bool gpuprof_attach();

[[gnu::visibility("default")]] gpuprof::spool::Timestamp gpuprof_now();

/// The calling thread's, mostly without a system call.
[[gnu::visibility("default")]] int32_t gpuprof_thread_id();

[[gnu::visibility("default")]] void gpuprof_record_library_call(
    gpuprof::collector::LibraryName* name, const gpuprof::collector::LibraryCall* call);

/// Starts an NVTX range. It needs a pop only if the result is true.
[[gnu::visibility("default")]] bool gpuprof_push_range(gpuprof::collector::LibraryName* domain,
                                                       gpuprof::collector::LibraryName* name);
[[gnu::visibility("default")]] void gpuprof_pop_range(gpuprof::collector::LibraryName* domain);

[[gnu::visibility("default")]] void gpuprof_record_mpi_rank(uint32_t rank);

/// Shown in the closing summary, and kept in the trace.
[[gnu::visibility("default")]] void gpuprof_warn(const char* code, const char* message);
}
