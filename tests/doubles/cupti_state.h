#pragma once

// What the files of the CUPTI double share.

#include <pthread.h>

#include <map>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "cupti_double.h"

namespace cupti_double {

struct Buffer {
  /// A record that is not complete yet. Its times are wiped if it is forced out.
  struct Running {
    size_t times_offset;
    uint64_t until;
  };

  bool is_complete() const;

  uint8_t* data = nullptr;
  size_t size = 0;
  size_t used = 0;
  std::vector<Running> running;
};

struct State {
  /// Held around buffer requests, as CUPTI's own lock is.
  std::mutex mutex;
  pid_t owner = 0;
  CUpti_CallbackFunc subscriber = nullptr;
  std::atomic<CUpti_TimestampCallbackFunc> clock = nullptr;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  std::atomic<CUpti_BuffersCallbackCompleteFunc> complete = nullptr;
  bool uses_system_thread_ids = false;
  bool has_driver_started = false;
  std::atomic<bool> is_torn_down = false;
  std::set<CUpti_ActivityUnifiedMemoryCounterKind> unified_counters;
  std::set<CUpti_ActivityKind> kinds;
  std::set<CUpti_CallbackDomain> domains;
  std::set<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> callbacks;
  std::set<std::pair<CUpti_ActivityKind, CUpti_CallbackId>> muted;
  size_t dropped = 0;
  std::function<void()> on_flush;

  std::map<pthread_t, Buffer> filling;
  std::vector<Buffer> full;
  std::atomic<int> buffers_held = 0;
  std::atomic<bool> has_work_for_worker = false;
  bool is_worker_paused = false;
  uint64_t worker_delay = 0;
};

State& state();

/// Set within the callbacks from which CUPTI must not be asked to flush.
inline thread_local bool is_in_buffer_callback = false;
inline thread_local bool is_in_resource_callback = false;

/// Starts the thread that hands back full buffers.
void start_worker();
/// Takes out the buffers that a flush returns. Call it under the state's mutex.
std::vector<Buffer> take_flushed_buffers(bool is_forced);
void deliver(const std::vector<Buffer>& buffers);

}  // namespace cupti_double
