#pragma once

// Where CPython keeps what a stack is made of, in 64-bit release builds with a GIL. A test compares
// this with each version's own headers.

#include <pthread.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace gpuprof::cpython {

/// An address in the interpreter's process.
using Address = uint64_t;

/// Offsets in bytes. Negative where the version has no such field.
struct Layout {
  /// Of the version 3.x.
  int minor;

  struct {
    int thread_id;
    /// The innermost frame, or else the C frame that has it at `in_c_frame`.
    int frame;
    int in_c_frame;
  } thread;

  struct {
    int caller;
    int code;
    /// An index before 3.11, and then a pointer.
    int instruction;
    /// Whether it is executing. From 3.11 on, that is when the top of its stack is -1.
    int state;
    int owner;
  } frame;

  struct {
    /// The qualified one, from 3.11 on.
    int name;
    int file;
    int first_line;
    int line_table;
    int instructions;
    int first_traceable;
  } code;

  /// The headers of a string that is all ASCII, and of any other.
  int ascii_size;
  int unicode_size;
};

inline constexpr auto kLayouts = std::to_array<Layout>({
    {9, {176, 24, -1}, {24, 32, 104, 116, -1}, {112, 104, 40, 120, -1, -1}, 48, 72},
    {10, {176, 24, -1}, {24, 32, 96, 108, -1}, {112, 104, 40, 120, -1, -1}, 48, 72},
    {11, {152, 56, 8}, {48, 32, 56, 64, 69}, {128, 112, 72, 136, 184, 168}, 48, 72},
    {12, {136, 56, 0}, {8, 0, 56, 64, 70}, {128, 112, 68, 136, 192, 176}, 40, 56},
    {13, {152, 72, -1}, {8, 0, 56, 64, 70}, {128, 112, 68, 136, 200, 184}, 40, 56},
    {14, {152, 72, -1}, {8, 0, 56, -1, 74}, {128, 112, 68, 136, 208, 192}, 40, 56},
});

/// Null for a version that is not listed.
constexpr const Layout* layout_of(int64_t minor) {
  for (const Layout& layout : kLayouts) {
    if (layout.minor == minor) return &layout;
  }
  return nullptr;
}

// The rest is the same in all those versions.

inline constexpr int kObjectType = 8;
/// Also the length of a string.
inline constexpr int kObjectSize = 16;
inline constexpr int kBytesData = 32;
inline constexpr int kStringState = 32;
inline constexpr int kTypeDeallocator = 48;

inline constexpr uint8_t kOwnedByGenerator = 1;
/// From this owner on, a frame only marks where C code called Python.
inline constexpr uint8_t kOwnedByCStack = 3;

/// `struct _gil_runtime_state`
struct Gil {
  uint64_t interval;
  const char* last_holder;
  int locked;
  uint64_t switch_number;
  /// Signalled when the GIL is dropped. Threads that want it wait here.
  pthread_cond_t dropped;
  pthread_mutex_t mutex;
  /// Signalled when it is taken. A thread that was made to drop it waits here.
  pthread_cond_t taken;
};

}  // namespace gpuprof::cpython
