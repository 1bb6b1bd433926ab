// Follows the GIL from thread to thread: for the table that readers of stacks go by, and for
// -t python-gil. Most of this runs under the GIL's own mutex.

#include <cerrno>

#include "inject/python/hook_api.h"
#include "inject/python/interpreter.h"
#include "inject/runtime/thread_state.h"

namespace gpuprof::collector {
namespace {

using cpython::GilUse;
using cpython::ThreadSlot;

struct GilThread {
  /// That which the rest belongs to. It changes with a fork.
  const Process* process = nullptr;
  /// Null if the table is full.
  ThreadSlot* slot = nullptr;
  GilUse use = GilUse::kReleased;
  spool::Timestamp taken_at = 0;
  /// The GIL's count when this thread's last timed wait began.
  uint64_t switch_number = 0;
  /// A wait for another thread to take over, which is not yet recorded. Zero if there is none.
  spool::Timestamp handover_start = 0;
  spool::Timestamp handover_end = 0;
};

struct GilRanges {
  bool are_wanted = false;
  Domain domain{};
  uint32_t holding = 0;
  uint32_t waiting = 0;
};

thread_local constinit GilThread gil_thread;
pthread_key_t gil_thread_key;
bool has_gil_thread_key = false;
GilRanges gil_ranges;
const Process* announced_process = nullptr;
std::atomic<int> gil_waiters = 0;
/// A thread asks for the GIL when a timed wait for it passes with no change of its holder.
bool is_gil_asked_for = false;

void free_thread_slot(void* /*unused*/) {
  const GilThread ended = std::exchange(gil_thread, {});
  if (ended.use == GilUse::kWaiting) --gil_waiters;
  if (ended.slot != nullptr && ended.process == attachment.per_fork->process)
    std::atomic_ref(ended.slot->tid) = 0;
}

void set_up_gil_tracing() {
  has_gil_thread_key = pthread_key_create(&gil_thread_key, free_thread_slot) == 0;
  if (!settings().python.traces_gil) return;
  const Domain domain = create_own_domain(kGilDomain);
  Process& process = current_process();
  gil_ranges = {domain.is_excluded == 0, domain,
                process.define_string(spool::RecordType::kString, kHoldingGil),
                process.define_string(spool::RecordType::kString, kWaitingForGil)};
}

/// After a fork, the table still lists the parent's threads.
void announce_interpreter(Process& process) {
  if (std::exchange(announced_process, &process) == nullptr) set_up_gil_tracing();
  cpython::ThreadTable& table = interpreter.shared.threads;
  std::fill_n(table.slots.begin(), std::exchange(table.limit, 0), ThreadSlot{});
  table.serial = process.slot().identity.serial;
  gil_waiters = 0;
  process.define(spool::RecordType::kPythonInterpreter, interpreter.record());
}

ThreadSlot* claim_thread_slot(Process& process) {
  cpython::ThreadTable& table = interpreter.shared.threads;
  ThreadSlot* slot = std::ranges::find_if(
      table.slots, [](ThreadSlot& each) { return std::atomic_ref(each.tid) == 0; });
  if (slot == table.slots.end()) {
    process.slot().count(spool::kUnlistedPythonThreads);
    return nullptr;
  }
  // The count goes on from the last thread's, so that a reader sees a change.
  *slot = {0, GilUse::kReleased, slot->takes + 1, pthread_self(), 0};
  std::atomic_ref(slot->tid) = current_tid();
  table.limit = std::max(table.limit, static_cast<uint32_t>(slot - table.slots.data() + 1));
  return slot;
}

/// Null if there is no memory.
GilThread* own_gil_thread() {
  GilThread& thread = gil_thread;
  if (thread.process != nullptr &&
      thread.process == attachment.per_fork->process.load(std::memory_order_relaxed)) [[likely]]
    return &thread;
  return shielded_slow_path([&thread]() -> GilThread* {
    Process* process = register_process();
    if (process == nullptr) return nullptr;
    const NamesLock lock;
    if (announced_process != process) announce_interpreter(*process);
    thread = {process, claim_thread_slot(*process)};
    if (has_gil_thread_key) pthread_setspecific(gil_thread_key, &thread);
    return &thread;
  });
}

void show_use(const GilThread& thread, GilUse use) {
  if (thread.slot != nullptr)
    std::atomic_ref(thread.slot->gil).store(use, std::memory_order_release);
}

/// Writes a thread's ranges, which never nest. They may start in the past.
class GilRangeWriter {
 public:
  explicit GilRangeWriter(ThreadState& state) : state_(state), now_(state.event_time()) {}

  spool::Timestamp now() const { return now_; }

  void push(uint32_t name, spool::Timestamp time) const {
    write(spool::RecordType::kPush, spool::NvtxRecord::kMayStayOpen, time, name);
  }
  void pop(spool::Timestamp time, uint8_t flags = 0) const {
    write(spool::RecordType::kPop, flags, time, 0);
  }

  /// Gives the time at which a wait that is seen now began. A thread that is made to drop the GIL
  /// first waits for another to take it, and then mostly asks for it again at once.
  spool::Timestamp join_handover(GilThread& thread, bool goes_on_waiting) const {
    constexpr int64_t kLongestGap = 50'000;
    const spool::Timestamp start = std::exchange(thread.handover_start, 0);
    if (start == 0) return now_;
    if (goes_on_waiting && now_ - thread.handover_end <= kLongestGap) return start;
    push(gil_ranges.waiting, start);
    pop(thread.handover_end);
    return now_;
  }

 private:
  void write(spool::RecordType type, uint8_t flags, spool::Timestamp time, uint32_t name) const {
    const auto domain = static_cast<uint32_t>(gil_ranges.domain.id);
    state_.stream.write(type, spool::NvtxRecord{{}, domain, flags, time, 0, name});
  }

  ThreadState& state_;
  spool::Timestamp now_;
};

template <class Body>
void with_gil_ranges(Body body) {
  if (!gil_ranges.are_wanted) return;
  if (const ThreadScope scope; scope) body(GilRangeWriter(*scope));
}

void note_holder(const GilThread& thread) {
  if (thread.slot != nullptr)
    thread.slot->state = reinterpret_cast<uintptr_t>(interpreter.gil.load()->last_holder);
}

void on_gil_dropped(GilThread& thread) {
  show_use(thread, is_gil_asked_for ? GilUse::kYielded : GilUse::kReleased);
  if (std::exchange(thread.use, GilUse::kReleased) != GilUse::kHolding) return;
  with_gil_ranges([&thread](const GilRangeWriter& ranges) {
    // A short hold still explains another thread's wait.
    const bool is_kept = ranges.now() - thread.taken_at >= settings().python.gil_threshold ||
                         (gil_waiters > 0 && ranges.now() > thread.taken_at);
    ranges.pop(ranges.now(), is_kept ? 0 : spool::NvtxRecord::kDiscards);
  });
}

void on_gil_taken(GilThread& thread) {
  const GilUse before = std::exchange(thread.use, GilUse::kHolding);
  if (before == GilUse::kWaiting) --gil_waiters;
  is_gil_asked_for = false;
  note_holder(thread);
  show_use(thread, GilUse::kHolding);
  if (thread.slot != nullptr) ++thread.slot->takes;
  with_gil_ranges([&](const GilRangeWriter& ranges) {
    if (before != GilUse::kReleased) ranges.pop(ranges.now());
    ranges.join_handover(thread, false);
    ranges.push(gil_ranges.holding, thread.taken_at = ranges.now());
  });
  watch_interpreter();
}

}  // namespace

void gpuprof_after_python_signal(const void* condition) {
  const spool::HiddenFromRaceDetector hidden;
  if (interpreter.gil == nullptr && !recognize_gil(condition)) return;
  const cpython::Gil& gil = *interpreter.gil;
  GilThread* thread = own_gil_thread();
  if (thread == nullptr) return;
  if (condition == &gil.taken) on_gil_taken(*thread);
  if (condition != &gil.dropped) return;
  note_holder(*thread);
  on_gil_dropped(*thread);
}

bool gpuprof_before_python_wait(const void* condition) {
  const spool::HiddenFromRaceDetector hidden;
  const cpython::Gil* gil = interpreter.gil;
  if (gil == nullptr || (condition != &gil->dropped && condition != &gil->taken)) return false;
  GilThread* thread = own_gil_thread();
  if (thread == nullptr) return false;
  show_use(*thread, GilUse::kWaiting);
  if (condition == &gil->dropped) thread->switch_number = gil->switch_number;
  if (condition == &gil->taken) {
    with_gil_ranges([thread](const GilRangeWriter& ranges) {
      thread->handover_start = thread->handover_end = ranges.join_handover(*thread, false);
    });
  } else if (std::exchange(thread->use, GilUse::kWaiting) != GilUse::kWaiting) {
    // One wait is a series of timed ones, and ends when the GIL is taken.
    ++gil_waiters;
    with_gil_ranges([thread](const GilRangeWriter& ranges) {
      ranges.push(gil_ranges.waiting, ranges.join_handover(*thread, true));
    });
  }
  return gil_ranges.are_wanted;
}

void gpuprof_after_python_wait(const void* condition, int result) {
  const spool::HiddenFromRaceDetector hidden;
  const cpython::Gil* gil = interpreter.gil;
  if (gil == nullptr) return;
  if (condition == &gil->dropped && result == ETIMEDOUT)
    is_gil_asked_for |= gil->switch_number == gil_thread.switch_number;
  if (condition != &gil->taken) return;
  show_use(gil_thread, GilUse::kReleased);
  with_gil_ranges([](const GilRangeWriter& ranges) { gil_thread.handover_end = ranges.now(); });
}

void leave_gil() {
  if (GilThread* thread = own_gil_thread()) on_gil_dropped(*thread);
}

}  // namespace gpuprof::collector
