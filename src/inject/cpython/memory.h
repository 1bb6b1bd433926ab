#pragma once

// Reads of an interpreter's memory that fail where a load would crash. Nothing in this folder
// allocates or locks, since an OS call's stack can be read within malloc or a signal handler.

#include <sys/uio.h>

#include <cstring>
#include <optional>
#include <span>

#include "inject/cpython/layout.h"

namespace gpuprof::cpython {

inline iovec span_at(Address address, size_t size) {
  return {reinterpret_cast<void*>(address), size};  // NOLINT(performance-no-int-to-ptr)
}

template <class T>
T field_at(const char* bytes, int offset) {
  T value;
  std::memcpy(&value, bytes + offset, sizeof value);
  return value;
}

/// That of one process, which may be the caller's.
class Memory {
 public:
  explicit Memory(int32_t pid) : pid_(pid) {}
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  /// Copies each of `from` to its like in `to`, in order. False unless all could be read.
  bool read(std::span<const iovec> to, std::span<const iovec> from);
  bool read(void* to, Address from, size_t size);

  /// The kernel has refused to let this process read the other.
  bool is_forbidden() const { return is_forbidden_; }

 private:
  bool read_file(std::span<const iovec> to, std::span<const iovec> from) const;

  int32_t pid_;
  /// /proc/PID/mem, once process_vm_readv() has been refused.
  int file_ = -1;
  bool is_forbidden_ = false;
};

/// The pages in which a thread's frames lay of late, in order of address.
struct PageList {
  static constexpr size_t kCapacity = 512;
  struct Page {
    Address address;
    /// The reads of the stack since the last that needed it.
    uint32_t idle;
  };

  /// Before each read of the stack.
  void forget_idle();

  size_t size = 0;
  std::array<Page, kCapacity> pages;
};

/// A copy of those pages, made by one system call so that its parts agree.
class Snapshot {
 public:
  static constexpr size_t kPageSize = 4096;

  /// Also reads the word at `counter`, first and last. False if a page has gone, and the list is
  /// then emptied.
  bool take(Memory& memory, PageList& list, Address counter);
  uint64_t counter_before() const { return counter_before_; }
  uint64_t counter_after() const { return counter_after_; }

  /// What lies in no listed page is read now, and its page is listed for the next time.
  bool read(void* to, Address from, size_t size);
  /// False once such a read was needed.
  bool is_whole() const { return is_whole_; }

 private:
  const char* find_page(Address address);

  Memory* memory_;
  PageList* list_;
  bool is_whole_;
  uint64_t counter_before_;
  uint64_t counter_after_;
  std::array<iovec, PageList::kCapacity + 2> to_;
  std::array<iovec, PageList::kCapacity + 2> from_;
  /// For each page of the list, its place in `copies_`.
  std::array<uint16_t, PageList::kCapacity> places_;
  std::array<std::array<char, kPageSize>, PageList::kCapacity> copies_;
};

}  // namespace gpuprof::cpython
