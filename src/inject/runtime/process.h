#pragma once

// The collector's state is never destroyed, because events can come during and after exit().

#include <atomic>
#include <string_view>

#include "inject/spool/event_record.h"
#include "inject/spool/race_detector.h"
#include "inject/spool/writer.h"

namespace gpuprof::collector {

/// Maps the spool, once. False if gpuprof did not start this process tree, or has gone.
bool attach();

/// This process image's share of the spool.
class Process {
 public:
  Process(const spool::Spool& spool, const char* path, uint32_t parent_serial,
          std::atomic<bool>* is_paged_in);

  spool::Producer& producer() { return producer_; }
  spool::ProcessSlot& slot() { return producer_.slot(); }

  template <class Record>
  void define(spool::RecordType type, const Record& record, std::string_view tail = {});

  void define_name(spool::RecordType type, uint32_t id, std::string_view text, uint32_t scope = 0);

  /// Gives the text an id that is unique in the session.
  uint32_t define_string(spool::RecordType type, std::string_view text);

  /// Records the name that the kernel has for a thread.
  void define_thread_name(int32_t tid);
  bool is_worth_naming(int32_t tid, std::string_view name);

  /// Tells the user something, in the trace and in the closing summary.
  void note(spool::NoteRecord::Level level, std::string_view code, std::string_view message);

  /// An OS call registers a process before its own code has run, and that may set its rank.
  void look_for_late_rank();

  /// Cuts text that is too long to record, and counts that.
  std::string_view bounded(std::string_view text);

 private:
  spool::Producer producer_;
  spool::StreamWriter definitions_{producer_, spool::kDefinitionStream, 0, spool::Priority::kHigh};
  std::atomic<bool> has_looked_for_rank_ = false;
};

/// Lives on a page that any kind of fork wipes, so a child starts without it.
struct PerFork {
  std::atomic<Process*> process;
  std::atomic<bool> is_locked;
  std::atomic<bool> is_registering;
  /// False in a child of clone() or _Fork(), until it registers. A child of vfork() shares the
  /// page.
  std::atomic<bool> is_claimed;
};

/// Set once, by attach().
struct Attachment {
  spool::Header* header = nullptr;
  PerFork* per_fork = nullptr;
  /// The value of spool::kPathVariable.
  const char* spool_name = nullptr;
};
inline Attachment attachment;

inline const spool::Settings& settings() { return attachment.header->settings; }

/// What the kind's flag says, or else `by_default`.
inline bool is_traced(const Kind& kind, bool by_default = false) {
  const spool::KindSwitch choice = settings().kinds.at(number_of(kind));
  return choice == spool::KindSwitch::kDefault ? by_default : choice == spool::KindSwitch::kOn;
}

/// Registers the process on first use, and again after a fork. Async-signal-safe. Null if there is
/// no memory.
Process* register_process() noexcept;
/// The same for all but OS calls. It throws, and is not safe in a signal handler.
Process& current_process();

int32_t current_tid();

using spool::SignalsBlocked;

/// Guards definitions and the tables of names. A thread may take it again while it holds it.
/// It blocks signals, or a handler that jumps out would leave it held.
class NamesLock {
 public:
  NamesLock();
  NamesLock(const NamesLock&) = delete;
  NamesLock& operator=(const NamesLock&) = delete;
  ~NamesLock();
};

template <class Record>
void Process::define(spool::RecordType type, const Record& record, std::string_view tail) {
  const NamesLock lock;
  definitions_.write(type, record, tail);
}

/// Runs the slow part of a hook so that the target sees no exception, no change of errno and no
/// new cancellation point. Gives a zero result if it fails.
template <class Body>
auto shielded(Body body) noexcept -> decltype(body()) {
  const spool::ErrnoAndCancelGuard guard;
  const spool::HiddenFromRaceDetector hidden;
  try {
    return body();
  } catch (...) {
    if (attachment.header != nullptr) attachment.header->count(spool::kEventsWithoutMemory);
    return decltype(body())();
  }
}

/// The same, within spool::run_slow_path(), for what an event's hook may have to do.
template <class Body>
auto shielded_slow_path(Body body) noexcept {
  decltype(body()) result{};
  spool::run_slow_path([&] { result = shielded(body); });
  return result;
}

// The unusual ways in which the collector can come to be loaded.

/// NVTX can load libraries into a static program, but their thread-local variables crash there.
bool is_static_program();

/// If this copy of the collector was loaded by way of dlmopen(), that function of the copy in the
/// program's first namespace. Otherwise null. A process must have one collector, with one libc.
void* entry_in_first_namespace(const char* symbol);

}  // namespace gpuprof::collector
