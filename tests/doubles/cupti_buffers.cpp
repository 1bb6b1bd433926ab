// The CUPTI double's buffers: how records get in, and when and on which thread they come out.

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <thread>

#include "cupti_state.h"

namespace cupti_double {
namespace {

/// Unlike now(), no client can replace it.
uint64_t steady_now() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

void wipe_running_records(const Buffer& buffer) {
  for (const auto& [offset, until] : buffer.running) {
    if (offset != 0 && until > steady_now())
      std::memset(buffer.data + offset, 0, 2 * sizeof(uint64_t));
  }
}

std::vector<Buffer> take_complete(std::vector<Buffer>& buffers) {
  std::vector<Buffer> complete;
  for (Buffer& buffer : std::exchange(buffers, {}))
    (buffer.is_complete() ? complete : buffers).push_back(std::move(buffer));
  return complete;
}

void wake_worker() { state().has_work_for_worker = true; }

/// Not a futex or libc's sleep, which would be among the program's OS calls in every test.
void sleep_untraced(uint64_t nanoseconds) {
  const timespec time{static_cast<time_t>(nanoseconds / 1'000'000'000),
                      static_cast<long>(nanoseconds % 1'000'000'000)};
  syscall(SYS_nanosleep, &time, nullptr);
}

[[noreturn]] void return_full_buffers() {
  State& s = state();
  for (;;) {
    sleep_untraced(1'000'000);
    if (!s.has_work_for_worker.exchange(false)) continue;
    std::unique_lock lock(s.mutex);
    if (s.is_worker_paused) continue;
    const std::vector<Buffer> ready = take_complete(s.full);
    const uint64_t delay = ready.empty() ? 0 : s.worker_delay;
    if (!s.full.empty()) wake_worker();
    lock.unlock();
    sleep_untraced(delay);
    deliver(ready);
  }
}

/// After every exit handler, so that the client must cope with buffers that it no longer expects.
[[gnu::destructor]] void return_last_buffers() {
  if (state().owner != getpid()) return;
  std::unique_lock lock(state().mutex);
  state().worker_delay = 0;
  const std::vector<Buffer> ready = take_flushed_buffers(false);
  lock.unlock();
  if (!ready.empty()) std::thread(deliver, ready).join();
}

}  // namespace

bool Buffer::is_complete() const {
  const uint64_t time = steady_now();
  return std::ranges::all_of(running, [time](Running record) { return record.until <= time; });
}

void start_worker() { std::thread(return_full_buffers).detach(); }

std::vector<Buffer> take_flushed_buffers(bool is_forced) {
  State& s = state();
  // One with an incomplete record stays open, and so holds back later records too.
  std::erase_if(s.filling, [&](const auto& entry) {
    const bool is_closed = is_forced || entry.second.is_complete();
    if (is_closed) s.full.push_back(entry.second);
    return is_closed;
  });
  if (is_forced) {
    for (Buffer& buffer : s.full) {
      wipe_running_records(buffer);
      buffer.running.clear();
    }
  }
  if (s.worker_delay == 0) return take_complete(s.full);
  wake_worker();
  return {};
}

// Newest first, since no order is promised.
void deliver(const std::vector<Buffer>& buffers) {
  is_in_buffer_callback = true;
  std::for_each(buffers.rbegin(), buffers.rend(), [](const Buffer& buffer) {
    state().complete.load()(nullptr, 0, buffer.data, buffer.size, buffer.used);
    --state().buffers_held;
  });
  is_in_buffer_callback = false;
}

void emit_bytes(const void* record, size_t size, size_t times_offset, uint64_t running_for) {
  State& s = state();
  const std::lock_guard lock(s.mutex);
  const auto* call = static_cast<const CUpti_ActivityAPI*>(record);
  if (!s.kinds.contains(call->kind) || s.muted.contains({call->kind, call->cbid})) return;
  if (call->kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER &&
      !s.unified_counters.contains(static_cast<const UnifiedActivity*>(record)->counterKind))
    return;
  Buffer& buffer = s.filling[pthread_self()];
  if (buffer.data != nullptr && buffer.used + size > buffer.size) {
    s.full.push_back(std::exchange(buffer, {}));
    wake_worker();
  }
  if (buffer.data == nullptr) {
    size_t most_records = 1;
    is_in_buffer_callback = true;
    s.request(&buffer.data, &buffer.size, &most_records);
    is_in_buffer_callback = false;
    require(buffer.data != nullptr && most_records == 0,
            "always hand out a buffer, with no record limit");
    require(reinterpret_cast<uintptr_t>(buffer.data) % 8 == 0, "buffers are aligned to 8 bytes");
    std::memset(buffer.data, 0, buffer.size);
    ++s.buffers_held;
  }
  std::memcpy(buffer.data + buffer.used, record, size);
  if (running_for > 0)
    buffer.running.push_back(
        {times_offset != 0 ? buffer.used + times_offset : 0, steady_now() + running_for});
  buffer.used += size;
}

void report_flush() {
  if (std::getenv("CUPTI_DOUBLE_REPORTS_FLUSHES") == nullptr) return;
  CUpti_ActivityOverhead3 record{};
  record.kind = CUPTI_ACTIVITY_KIND_OVERHEAD;
  record.overheadKind = CUPTI_ACTIVITY_OVERHEAD_CUPTI_BUFFER_FLUSH;
  record.start = record.end = now();
  emit(record);
}

void retire_buffer() {
  const std::lock_guard lock(state().mutex);
  if (const auto node = state().filling.extract(pthread_self()))
    state().full.push_back(node.mapped());
  wake_worker();
}

void drop(size_t count) {
  const std::lock_guard lock(state().mutex);
  state().dropped += count;
}

void steal_buffers() {
  const std::lock_guard lock(state().mutex);
  state().filling.clear();
  state().full.clear();
}

bool has_buffers() { return state().buffers_held > 0; }

void pause_worker() {
  const std::lock_guard lock(state().mutex);
  state().is_worker_paused = true;
}

void delay_buffers(uint64_t nanoseconds) {
  const std::lock_guard lock(state().mutex);
  state().worker_delay = nanoseconds;
}

}  // namespace cupti_double
