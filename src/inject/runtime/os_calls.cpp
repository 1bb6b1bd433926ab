#include <pthread.h>
#include <sys/prctl.h>

#include "inject/python/backtraces.h"
#include "inject/runtime/hook_api.h"
#include "inject/runtime/longjmp_guard.h"
#include "inject/runtime/process.h"

// The linker's names for where this library's code lies.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start;
extern "C" [[gnu::visibility("hidden")]] const char __etext;
// NOLINTEND(bugprone-reserved-identifier)

namespace gpuprof::collector {
namespace {

pthread_key_t os_thread_key;

/// A child of vfork() runs on its parent's memory, where glibc's idea of the thread's id is the
/// parent's. That id is encoded in the thread's CPU clock. A child of clone() has the same wrong
/// id, but memory of its own.
bool is_vfork_child(int32_t tid) {
  constexpr int kClockKindBits = 3;
  clockid_t clock = 0;
  return attachment.per_fork->is_claimed && pthread_getcpuclockid(pthread_self(), &clock) == 0 &&
         ~(clock >> kClockKindBits) != tid;
}

bool has_stream(const OsCallThread& thread) {
  return thread.process != nullptr && thread.process == attachment.per_fork->process;
}

void record_name(OsCallThread& thread) {
  std::array<char, 16> name{};
  if (prctl(PR_GET_NAME, name.data()) != 0 || name == thread.name || current_tid() != thread.tid)
    return;
  thread.name = name;
  if (thread.process->is_worth_naming(thread.tid, name.data())) {
    thread.stream->write(spool::RecordType::kOsThreadName,
                         spool::NameRecord{{}, static_cast<uint32_t>(thread.tid), 0, 0},
                         name.data());
  }
}

void begin_os_stream(OsCallThread& thread) {
  // After a fork, these are the parent's.
  thread.process = nullptr;
  thread.in_progress = nullptr;
  thread.outermost_frame = nullptr;
  thread.held_count = 0;
  thread.tid = current_tid();
  if (is_vfork_child(thread.tid)) return;
  thread.process = register_process();
  if (thread.process == nullptr) return attachment.header->count(spool::kEventsWithoutMemory);
  spool::Producer& producer = thread.process->producer();
  thread.stream.emplace(producer, producer.new_stream(), thread.tid, spool::Priority::kLow);
  thread.calls = 0;
  thread.name = {};
  if (thread.has_exited) return;
  thread.in_progress = producer.claim_call_in_progress(thread.tid, spool::CallSource::kOs);
  pthread_setspecific(os_thread_key, &thread);
}

void end_os_stream(OsCallThread& thread) {
  thread.stream->finish();
  thread.process = nullptr;
}

[[gnu::always_inline]] inline void write_os_call(OsCallThread& thread, const OsCall& call) {
  constexpr uint32_t kNumber = number_of(kOsCall);
  thread.stream->emplace<spool::EventRecord<Call>>(
      spool::RecordType::kEvent, {}, [&](auto& record) {
        record.kind = kNumber;
        record.event.time.start = Nanos(call.start);
        record.event.time.end = Nanos(call.end);
        record.event.thread = id_at<ThreadId>(thread.tid);
        record.event.name = id_at<StringId>(call.number + 1);
        record.event.result = static_cast<int32_t>(call.result);
        record.event.call_class = CallClass::kOsRuntime;
        // The record takes the entry's place, so that an exit now neither loses nor repeats it.
        if (thread.in_progress != nullptr && thread.in_progress->start == call.start)
          thread.in_progress->start.store(0, std::memory_order_release);
      });
}

/// It counts as lost until it is written, since the write that it interrupted may never go on.
void hold_call(OsCallThread& thread, const OsCall& call) {
  const spool::SignalsBlocked blocked;
  thread.process->producer().count_loss(spool::kInterruptingCalls);
  if (const uint32_t at = thread.held_count++; at < thread.held_calls.size())
    thread.held_calls[at] = call;
}

void write_held_calls(OsCallThread& thread) {
  spool::run_slow_path([&] {
    const size_t count = std::min<size_t>(thread.held_count.exchange(0), thread.held_calls.size());
    if (!has_stream(thread)) return;
    for (size_t i = 0; i < count; ++i) write_os_call(thread, thread.held_calls[i]);
    if (thread.process->producer().has_slot())
      thread.process->slot().tallies[spool::kInterruptingCalls] -= count;
  });
}

constexpr uint64_t kNotBegun = UINT64_MAX;

/// A record that is being written, for the case that a signal handler jumps out meanwhile.
struct PendingWrite {
  OsCallThread& thread;
  const OsCall& call;
  /// The stream's, from when the write began.
  uint64_t position = kNotBegun;
};

void finish_after_longjmp(void* argument) {
  const auto& pending = *static_cast<PendingWrite*>(argument);
  OsCallThread& thread = pending.thread;
  spool::run_slow_path([&] {
    if (std::exchange(thread.is_busy, false) && has_stream(thread)) {
      thread.stream->roll_back();
      if (pending.position == kNotBegun || pending.position == thread.stream->position())
        write_os_call(thread, pending.call);
    }
    write_held_calls(thread);
  });
}

void on_os_thread_exit(void* state) {
  auto& thread = *static_cast<OsCallThread*>(state);
  thread.has_exited = true;
  if (!has_stream(thread)) return;
  spool::run_slow_path([&] {
    // The thread was cancelled within that call.
    gpuprof_end_abandoned_call(&thread);
    if (spool::CallInProgress* call = std::exchange(thread.in_progress, nullptr)) call->owner = 0;
    if (!has_stream(thread)) return;
    record_name(thread);
    end_os_stream(thread);
  });
}

}  // namespace

void gpuprof_start_os_calls(OsCallSettings* hook_settings,
                            spool::HookedThread* (*hooked_thread)()) {
  if (!attach() || !settings().trace_os_calls) return;
  if (pthread_key_create(&os_thread_key, on_os_thread_exit) != 0)
    return gpuprof_warn("no-hooks", "OS calls were not recorded: no thread key was left");
  spool::hooked_thread = hooked_thread;
  *hook_settings = {settings().os_call_threshold,  spool::clock_function, &spool::monotonic_offset,
                    &attachment.per_fork->process, &__ehdr_start,         &__etext};
}

void gpuprof_begin_os_thread(OsCallThread* thread) {
  spool::run_slow_path([thread] {
    if (!thread->is_busy && !has_stream(*thread)) begin_os_stream(*thread);
  });
}

void gpuprof_record_os_call(OsCallThread* thread, const OsCall* call) {
  const spool::Timestamp paused_at = attachment.header->paused_at.load(std::memory_order_relaxed);
  if (paused_at != 0 && call->start >= paused_at) return;
  if (!has_stream(*thread)) [[unlikely]] {
    gpuprof_begin_os_thread(thread);
    if (!has_stream(*thread)) return;
  }
  if (thread->is_busy) return hold_call(*thread, *call);

  PendingWrite pending{*thread, *call};
  LongjmpGuard guard;
  guard.arm(finish_after_longjmp, &pending);
  thread->is_busy = true;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  // First, since taking a chunk is slow, and until then the call still shows as in progress.
  thread->stream->make_room(sizeof(spool::EventRecord<Call>));
  pending.position = thread->stream->position();
  std::atomic_signal_fence(std::memory_order_seq_cst);
  write_os_call(*thread, *call);
  if (const int64_t shortest = settings().python.os_threshold;
      shortest >= 0 && call->end - call->start >= shortest)
    write_python_backtrace(*thread->stream,
                           {{}, call->number + 1, {Nanos(call->start), Nanos(call->end)}});
  // A thread often gets its name after its first calls, and may never exit.
  if (std::has_single_bit(++thread->calls))
    spool::run_slow_path([thread] { record_name(*thread); });
  // Other destructors can follow ours, and nothing would hand the chunk back.
  if (thread->has_exited) end_os_stream(*thread);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  thread->is_busy = false;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (thread->held_count.load(std::memory_order_relaxed) != 0) [[unlikely]]
    write_held_calls(*thread);
  guard.disarm();
}

void gpuprof_end_abandoned_call(OsCallThread* thread) {
  thread->outermost_frame = nullptr;
  if (!has_stream(*thread) || thread->in_progress == nullptr) return;
  const OsCall call{thread->in_progress->name, kNoResult, thread->in_progress->start.exchange(0),
                    thread->shared.ordered(spool::read_clock())};
  if (call.start == 0 || call.end - call.start < settings().os_call_threshold) return;
  thread->abandoned_start = call.start;
  gpuprof_record_os_call(thread, &call);
}

}  // namespace gpuprof::collector
