#pragma once

// What the collector keeps up to date in a Python process, for whoever reads its stacks. It lies in
// that process's own memory, and readers copy it, so the writers use std::atomic_ref.

#include <optional>
#include <string_view>

#include "inject/cpython/layout.h"
#include "inject/spool/records.h"

namespace gpuprof::cpython {

enum class GilUse : uint32_t {
  kReleased,
  kHolding,
  kWaiting,
  /// It dropped the GIL when another thread asked for it, and so is likely to want it back at once.
  kYielded,
};

/// A thread that has used the GIL.
struct ThreadSlot {
  /// Zero if the slot is free.
  int32_t tid;
  GilUse gil;
  /// How often it has taken the GIL. While it stays without, its stack cannot change.
  uint64_t takes;
  uint64_t pthread;
  /// Its PyThreadState when it last had the GIL, which may have been freed since.
  Address state;
};

struct ThreadTable {
  static constexpr uint32_t kCapacity = 4096;
  /// The process's. A reader that finds another is looking at some other program.
  uint32_t serial;
  /// No slot at or past this has been used.
  uint32_t limit;
  std::array<ThreadSlot, kCapacity> slots;
};

/// The code objects that were freed last. Their addresses soon belong to other functions.
struct FreedCode {
  static constexpr uint64_t kCapacity = 512;
  uint64_t count;
  std::array<Address, kCapacity> addresses;
};

struct SharedState {
  ThreadTable threads;
  FreedCode freed;
};

/// Says that a process runs an interpreter whose layout is known.
struct InterpreterRecord {
  spool::RecordHeader header;
  uint32_t minor;
  Address shared_state;
  Address code_type;
};

/// A long CUDA or OS call. Then: its stack, as text.
struct BacktraceRecord {
  spool::RecordHeader header;
  /// The call's.
  uint32_t name;
  Interval time;
  /// That of a CUDA call, or zero.
  uint64_t correlation = 0;
};

/// A stack as text is one of these for each frame, outermost first.
/// Then: the function and the file, in UTF-8.
struct FrameHead {
  /// Zero if it has none.
  uint32_t line;
  uint16_t function_size;
  uint16_t file_size;
};

struct FrameText {
  std::string_view function;
  std::string_view file;
  uint32_t line;
};

/// Takes a frame off the front of a stack's text, if there is a whole one.
inline std::optional<FrameText> take_frame(std::string_view& text) {
  std::string_view rest = text;
  const auto head = spool::take<FrameHead>(rest);
  if (!head || rest.size() < size_t{head->function_size} + head->file_size) return std::nullopt;
  text = rest.substr(head->function_size + head->file_size);
  return FrameText{rest.substr(0, head->function_size),
                   rest.substr(head->function_size, head->file_size), head->line};
}

}  // namespace gpuprof::cpython
