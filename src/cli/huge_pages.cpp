// A trace is held in a few large arrays, and faulting them in 4 KiB at a time takes a quarter of a
// report's time. Most distributions give huge pages only to those who ask, so the program's own
// operator new asks. The library leaves that choice to its user, and sanitizers have their own.

#include <sys/mman.h>

#include <cstdlib>
#include <new>

void* operator new(size_t size) {
  constexpr size_t kHugePage = size_t{2} << 20;
  void* memory = nullptr;
  if (size < kHugePage / 2) [[likely]] {
    memory = std::malloc(size != 0 ? size : 1);
  } else if (const size_t whole = (size + kHugePage / 2) / kHugePage * kHugePage;
             posix_memalign(&memory, kHugePage, size > whole ? size : whole) == 0) {
    madvise(memory, whole, MADV_HUGEPAGE);
  }
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
