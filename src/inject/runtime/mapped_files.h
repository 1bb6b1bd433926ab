#pragma once

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <string_view>

namespace gpuprof::collector {

/// Whether the path of a mapped file contains `part`, which is short. It is safe at exit, where
/// dl_iterate_phdr() could wait for ever for a thread that holds the loader's lock.
inline bool has_mapped_file(std::string_view part) {
  const int error = errno;
  // Plain system calls, which are neither recorded nor cancellation points.
  const long file = syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
  std::array<char, 2048> text{};
  bool is_found = false;
  for (size_t kept = 0; file >= 0 && !is_found;) {
    const long count = syscall(SYS_read, file, text.data() + kept, text.size() - kept);
    if (count <= 0) break;
    const size_t size = kept + static_cast<size_t>(count);
    is_found = memmem(text.data(), size, part.data(), part.size()) != nullptr;
    // A path can lie across two reads.
    kept = std::min(size, part.size());
    std::memmove(text.data(), text.data() + size - kept, kept);
  }
  if (file >= 0) syscall(SYS_close, file);
  errno = error;
  return is_found;
}

}  // namespace gpuprof::collector
