#include "record/python/sampled_process.h"

#include <bit>

namespace gpuprof::record {
namespace {

using cpython::GilUse;
using cpython::ThreadTable;

/// True if two stacks differ at most in their innermost line.
bool is_same_call(std::string_view one, std::string_view other) {
  if (one.size() != other.size()) return false;
  size_t line = 0;
  for (std::string_view rest = one; !rest.empty();) {
    line = one.size() - rest.size();
    if (!cpython::take_frame(rest)) return false;
  }
  const size_t after = line + sizeof(cpython::FrameHead::line);
  return one.substr(0, line) == other.substr(0, line) && one.substr(after) == other.substr(after);
}

}  // namespace

SampledProcess::SampledProcess(uint32_t serial, int32_t pid,
                               const cpython::InterpreterRecord& interpreter)
    : serial_(serial),
      pid_(pid),
      interpreter_(interpreter),
      reader_(cpython::StackReader::create(interpreter)) {
  if (!reader_) throw std::bad_alloc();
}

bool SampledProcess::is_restless() const { return std::popcount(new_calls_) >= 4; }

bool SampledProcess::read_table() {
  const cpython::Address table =
      interpreter_.shared_state + offsetof(cpython::SharedState, threads);
  std::array<uint32_t, 2> head{};
  static_assert(sizeof head == offsetof(ThreadTable, slots));
  const auto& [serial, limit] = head;
  do {
    slots_.resize(std::max<size_t>(limit, slots_.size()));
    const size_t size = slots_.size() * sizeof(cpython::ThreadSlot);
    const std::array to = {iovec{head.data(), sizeof head}, iovec{slots_.data(), size}};
    const std::array from = {cpython::span_at(table, sizeof head),
                             cpython::span_at(table + sizeof head, size)};
    if (!memory_.read(to, from) || serial != serial_ || limit > ThreadTable::kCapacity)
      return false;
  } while (limit > slots_.size());
  threads_.resize(slots_.size());
  for (size_t i = 0; i < slots_.size(); ++i) {
    const cpython::ThreadSlot& slot = slots_[i];
    if (threads_[i] && threads_[i]->tid != slot.tid) threads_[i].reset();
    if (slot.tid == 0 || slot.state == 0) continue;
    if (!threads_[i]) threads_[i] = std::make_unique<Thread>(pid_, slot.tid);
    if (slot.gil == GilUse::kHolding) holder_ = i;
  }
  return true;
}

// Whether the thread has the GIL just now must not matter: it may have let go by the time that the
// sampler arrives, and it would then be seen holding it too seldom.
const SampledProcess::Thread* SampledProcess::hold_still(CpuVisitor& visitor) {
  constexpr int64_t kLateArrival = 300'000;
  constexpr int kMostLateVisits = 4;
  Thread* thread = holder_ < threads_.size() ? threads_[holder_].get() : nullptr;
  const auto status = thread != nullptr ? thread->status.read() : std::nullopt;
  if (!status) return nullptr;
  const spool::Timestamp start = spool::read_clock();
  if (status->runs && (start < no_visits_until_ || !visitor.visit(status->cpu))) return nullptr;
  // Linux 6.6 to 6.11 let a thread finish its time slice first. If it often goes to sleep before
  // that, the samples would miss the time that it ran.
  const bool is_late =
      visitor.wait() > kLateArrival && !thread->status.read().value_or(ThreadStatus::Answer{}).runs;
  late_visits_ = late_visits_ << 1 | (is_late ? 1 : 0);
  if (std::popcount(late_visits_) > kMostLateVisits) {
    no_visits_until_ = start + spool::kSecond;
    late_visits_ = 0;
  }
  return thread;
}

bool SampledProcess::skip() { return ++skips_ % 256 != 0 || read_table(); }

bool SampledProcess::sample(CpuVisitor& visitor, Samples& out) {
  if (!read_table()) return false;
  const bool was_restless = is_restless();
  const Thread* held = was_restless ? hold_still(visitor) : nullptr;
  const int32_t still_tid = held != nullptr ? held->tid : 0;
  if (held != nullptr && !read_table()) return false;
  out.time = spool::read_clock();
  new_calls_ <<= 1;
  for (size_t i = 0; i < slots_.size(); ++i) {
    const cpython::ThreadSlot& slot = slots_[i];
    Thread* thread = threads_[i].get();
    if (thread == nullptr) continue;
    const bool holds_gil = slot.gil == GilUse::kHolding;
    const bool is_still = slot.tid == still_tid;
    if ((holds_gil || thread->takes != slot.takes) && !read_stack(*thread, slot, is_still)) {
      // A read also fails if the process ends meanwhile.
      if (char byte = 0; !memory_.read(&byte, interpreter_.shared_state, 1)) return false;
      ++out.torn;
    }
    if (!thread->stack) continue;
    out.threads.push_back({{serial_, slot.tid}, state_of(*thread, slot.gil), thread->stack});
    out.blurred += holds_gil && was_restless && !is_still ? 1 : 0;
  }
  return true;
}

bool SampledProcess::read_stack(Thread& thread, const cpython::ThreadSlot& slot, bool is_still) {
  const std::optional<std::string_view> stack =
      reader_->read(memory_, slot, thread.pages, is_still);
  const bool holds_gil = slot.gil == GilUse::kHolding;
  thread.sleeps = 0;
  thread.read_at = spool::read_clock();
  thread.takes = stack && !holds_gil ? std::optional(slot.takes) : std::nullopt;
  if (!stack || stack->empty()) {
    thread.stack.reset();
  } else if (!thread.stack || *thread.stack != *stack) {
    if (holds_gil && !(thread.stack && is_same_call(*thread.stack, *stack))) new_calls_ |= 1;
    thread.stack = std::make_shared<const std::string>(*stack);
  }
  return stack.has_value();
}

PythonState SampledProcess::state_of(Thread& thread, GilUse use) {
  if (use == GilUse::kHolding) return PythonState::kRunning;
  if (use == GilUse::kWaiting) return PythonState::kWaitingForGil;
  // The thread that it woke often takes its CPU, before it can ask for the GIL again.
  constexpr int64_t kLongestPreemption = 20 * spool::kMillisecond;
  const PythonState state = state_without_gil(thread);
  return use == GilUse::kYielded && state == PythonState::kNative &&
                 spool::read_clock() - thread.read_at < kLongestPreemption
             ? PythonState::kWaitingForGil
             : state;
}

// Asking the kernel is the dearest part of a sample, so a thread that has slept for long is asked
// about less often. A wake-up is then seen late by at most a sixteenth of the sleep.
PythonState SampledProcess::state_without_gil(Thread& thread) {
  constexpr uint32_t kMostSkipped = 16;
  if (thread.sleeps % std::clamp(std::bit_floor(thread.sleeps / 16), 1U, kMostSkipped) != 0) {
    ++thread.sleeps;
    return PythonState::kBlocked;
  }
  const std::optional<ThreadStatus::Answer> status = thread.status.read();
  thread.sleeps = status && !status->runs ? thread.sleeps + 1 : 0;
  return !status        ? PythonState::kUnknown
         : status->runs ? PythonState::kNative
                        : PythonState::kBlocked;
}

}  // namespace gpuprof::record
