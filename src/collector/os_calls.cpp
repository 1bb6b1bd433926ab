#include <pthread.h>
#include <sys/prctl.h>

#include <bit>

#include "collector/hook_api.h"
#include "collector/process.h"

// The linker's names for where this library's code lies.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start;
extern "C" [[gnu::visibility("hidden")]] const char __etext;
// NOLINTEND(bugprone-reserved-identifier)

namespace gpuprof::collector {
namespace {

pthread_key_t os_thread_key;

bool is_own_code(const void* address) { return address >= &__ehdr_start && address < &__etext; }

/// A child of vfork() runs on its parent's memory, where glibc's idea of the thread's id is the
/// parent's. That id is encoded in the thread's CPU clock.
bool is_vfork_child(int32_t tid) {
  constexpr int kClockKindBits = 3;
  clockid_t clock = 0;
  return pthread_getcpuclockid(pthread_self(), &clock) == 0 && ~(clock >> kClockKindBits) != tid;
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

void end_os_stream(OsCallThread& thread) {
  thread.stream->finish();
  thread.process = nullptr;
}

void on_os_thread_exit(void* state) {
  auto& thread = *static_cast<OsCallThread*>(state);
  thread.has_exited = true;
  if (thread.process == nullptr || thread.process != attachment.per_fork->process ||
      std::exchange(thread.is_busy, true))
    return;
  const spool::Unnoticed unnoticed;
  record_name(thread);
  end_os_stream(thread);
  thread.is_busy = false;
}

bool begin_os_stream(OsCallThread& thread) {
  const spool::Unnoticed unnoticed;
  thread.tid = current_tid();
  thread.process = is_vfork_child(thread.tid) ? nullptr : register_process();
  if (thread.process == nullptr) return false;
  spool::Producer& producer = thread.process->producer();
  thread.stream.emplace(producer, producer.new_stream(), thread.tid, spool::Priority::kLow);
  thread.calls = 0;
  thread.name = {};
  if (!thread.has_exited) pthread_setspecific(os_thread_key, &thread);
  return true;
}

void write_os_call(OsCallThread& thread, const OsCall& call) {
  if ((thread.process == nullptr || thread.process != attachment.per_fork->process) &&
      !begin_os_stream(thread))
    return;
  thread.stream->emplace<spool::CallRecord>(spool::RecordType::kOsCall, {},
                                            [&](spool::CallRecord& record) {
                                              record.name = call.number;
                                              record.start = call.start;
                                              record.end = call.end;
                                              record.correlation = 0;
                                              record.tid = thread.tid;
                                              record.result = call.result;
                                            });
  // A thread often gets its name after its first calls, and may never exit.
  if (std::has_single_bit(++thread.calls)) {
    const spool::Unnoticed unnoticed;
    record_name(thread);
  }
  // Other destructors can follow ours, and nothing would hand the chunk back.
  if (thread.has_exited) end_os_stream(thread);
}

}  // namespace
}  // namespace gpuprof::collector

void gpuprof_start_os_calls(gpuprof::collector::OsCallSettings* settings) {
  using namespace gpuprof;
  if (!collector::attach() || !collector::settings().trace_os_calls ||
      pthread_key_create(&collector::os_thread_key, collector::on_os_thread_exit) != 0)
    return;
  *settings = {collector::settings().os_call_threshold, spool::clock_function};
}

void gpuprof_record_os_call(gpuprof::collector::OsCallThread* thread,
                            const gpuprof::collector::OsCall* call) {
  using namespace gpuprof::collector;
  const gpuprof::spool::Header& header = *attachment.header;
  const gpuprof::spool::Timestamp paused_at = header.paused_at.load(std::memory_order_relaxed);
  if (is_own_code(call->caller) || (paused_at != 0 && call->start >= paused_at)) return;
  if (thread->is_busy) {
    ++thread->interruptions;
    return;
  }
  thread->is_busy = true;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  write_os_call(*thread, *call);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  thread->is_busy = false;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (thread->interruptions.load(std::memory_order_relaxed) != 0 && thread->process != nullptr)
    thread->process->slot().count(gpuprof::spool::kInterruptingCalls,
                                  thread->interruptions.exchange(0));
}
