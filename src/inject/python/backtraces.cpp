#include "inject/python/backtraces.h"

#include <unistd.h>

#include "inject/cpython/stack_reader.h"
#include "inject/python/interpreter.h"
#include "inject/runtime/process.h"

namespace gpuprof::collector {
namespace {

/// A reader, and the pages of the last stack that it read.
struct SpareReader {
  std::atomic<bool> is_taken;
  cpython::StackReader* reader;
  int32_t tid;
  cpython::PageList pages;
};

/// Each is made when all before it are in use.
std::array<SpareReader, 64> spare_readers;

/// By the table, since a signal handler cannot safely reach this library's thread-local variables.
const cpython::ThreadSlot* find_thread_slot(int32_t tid) {
  const cpython::ThreadTable& table = interpreter.shared.threads;
  const auto* end = table.slots.begin() + table.limit;
  const auto* slot = std::ranges::find(table.slots.begin(), end, tid, &cpython::ThreadSlot::tid);
  return slot != end ? slot : nullptr;
}

/// Without the GIL, a thread's frames can be freed under it by an interpreter that ends.
bool owns_frames(const cpython::ThreadSlot& thread) {
  return thread.gil == cpython::GilUse::kHolding || interpreter.is_initialized() != 0;
}

bool write_with(SpareReader& spare, const cpython::ThreadSlot& thread, spool::StreamWriter& stream,
                const cpython::BacktraceRecord& record) {
  if (spare.reader == nullptr)
    spare.reader = cpython::StackReader::create(interpreter.record()).release();
  if (spare.reader == nullptr) return false;
  if (std::exchange(spare.tid, thread.tid) != thread.tid) spare.pages.size = 0;
  cpython::Memory memory(getpid());
  const std::optional<std::string_view> stack =
      spare.reader->read(memory, thread, spare.pages, true);
  if (!owns_frames(thread)) return true;
  if (stack && !stack->empty()) stream.write(spool::RecordType::kPythonBacktrace, record, *stack);
  return stack.has_value();
}

}  // namespace

void write_python_backtrace(spool::StreamWriter& stream,
                            const cpython::BacktraceRecord& call) noexcept {
  const cpython::ThreadSlot* thread =
      interpreter.gil != nullptr ? find_thread_slot(stream.tid()) : nullptr;
  // A wait for the GIL is no call that the Python code made.
  if (thread == nullptr || thread->gil == cpython::GilUse::kWaiting || !owns_frames(*thread))
    return;
  spool::run_slow_path([&] {
    SpareReader* spare = std::ranges::find_if(
        spare_readers, [](SpareReader& each) { return !each.is_taken.exchange(true); });
    const bool has_spare = spare != spare_readers.end();
    if (!has_spare || !write_with(*spare, *thread, stream, call)) {
      if (Process* process = attachment.per_fork->process)
        process->producer().count_loss(spool::kUnreadPythonBacktraces);
    }
    if (has_spare) spare->is_taken = false;
  });
}

}  // namespace gpuprof::collector
