#include "inject/cpython/memory.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <string_view>

namespace gpuprof::cpython {
namespace {

int open_memory_file(int32_t pid) {
  // /proc may belong to another pid namespace, where only "self" still means this process.
  if (pid == getpid()) return open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
  std::array<char, 32> path{"/proc/"};
  char* end = std::to_chars(path.data() + std::strlen(path.data()), &path.back(), pid).ptr;
  std::string_view("/mem").copy(end, std::string_view::npos);
  return open(path.data(), O_RDONLY | O_CLOEXEC);
}

}  // namespace

Memory::~Memory() {
  if (file_ >= 0) close(file_);
}

bool Memory::read(std::span<const iovec> to, std::span<const iovec> from) {
  if (file_ >= 0) return read_file(to, from);
  if (is_forbidden_) return false;
  int64_t size = 0;
  for (const iovec& part : to) size += static_cast<int64_t>(part.iov_len);
  const int64_t copied =
      syscall(SYS_process_vm_readv, pid_, to.data(), to.size(), from.data(), from.size(), 0);
  if (copied >= 0 || (errno != EPERM && errno != ENOSYS)) return copied == size;
  // The seccomp filters of older versions of Docker refuse that call, but not the file.
  file_ = open_memory_file(pid_);
  is_forbidden_ = file_ < 0;
  return !is_forbidden_ && read_file(to, from);
}

bool Memory::read(void* to, Address from, size_t size) {
  const iovec local{to, size};
  const iovec remote = span_at(from, size);
  return read({&local, 1}, {&remote, 1});
}

bool Memory::read_file(std::span<const iovec> to, std::span<const iovec> from) const {
  for (size_t i = 0; i < to.size(); ++i) {
    const auto offset = static_cast<off_t>(reinterpret_cast<uintptr_t>(from[i].iov_base));
    if (pread(file_, to[i].iov_base, to[i].iov_len, offset) != static_cast<ssize_t>(to[i].iov_len))
      return false;
  }
  return true;
}

// A page that is kept costs a copy, and one that is missing costs two system calls.
void PageList::forget_idle() {
  constexpr uint32_t kLongestIdle = 32;
  constexpr size_t kMostIdle = 8;
  const std::span listed(pages.data(), size);
  uint32_t limit = kLongestIdle;
  const auto is_kept_idle = [&limit](const Page& page) {
    return page.idle > 0 && page.idle <= limit;
  };
  while (static_cast<size_t>(std::ranges::count_if(listed, is_kept_idle)) > kMostIdle) limit /= 2;
  size = 0;
  for (const Page page : listed) {
    if (page.idle <= limit) pages[size++] = {page.address, page.idle + 1};
  }
}

bool Snapshot::take(Memory& memory, PageList& list, Address counter) {
  memory_ = &memory;
  list_ = &list;
  is_whole_ = true;
  size_t count = 0;
  const auto add = [&](void* to, Address from, size_t size) {
    to_[count] = {to, size};
    from_[count++] = span_at(from, size);
  };
  add(&counter_before_, counter, sizeof counter_before_);
  for (size_t i = 0; i < list.size; ++i) {
    places_[i] = static_cast<uint16_t>(i);
    if (i > 0 && list.pages[i].address == list.pages[i - 1].address + kPageSize) {
      from_[count - 1].iov_len = to_[count - 1].iov_len += kPageSize;
    } else {
      add(copies_[i].data(), list.pages[i].address, kPageSize);
    }
  }
  add(&counter_after_, counter, sizeof counter_after_);
  if (memory.read({to_.data(), count}, {from_.data(), count})) return true;
  list.size = 0;
  return false;
}

const char* Snapshot::find_page(Address address) {
  PageList::Page* const first = list_->pages.data();
  const size_t size = list_->size;
  const auto at = static_cast<size_t>(
      std::ranges::lower_bound(first, first + size, address, {}, &PageList::Page::address) - first);
  if (at == size || first[at].address != address) {
    is_whole_ = false;
    if (size == PageList::kCapacity || !memory_->read(copies_[size].data(), address, kPageSize))
      return nullptr;
    std::copy_backward(first + at, first + size, first + size + 1);
    std::copy_backward(places_.data() + at, places_.data() + size, places_.data() + size + 1);
    first[at].address = address;
    places_[at] = static_cast<uint16_t>(list_->size++);
  }
  first[at].idle = 0;
  return copies_[places_[at]].data();
}

bool Snapshot::read(void* to, Address from, size_t size) {
  for (auto* out = static_cast<char*>(to); size > 0;) {
    const size_t offset = from % kPageSize;
    const size_t part = std::min(size, kPageSize - offset);
    const char* page = find_page(from - offset);
    if (page == nullptr) return false;
    std::memcpy(out, page + offset, part);
    out += part;
    from += part;
    size -= part;
  }
  return true;
}

}  // namespace gpuprof::cpython
