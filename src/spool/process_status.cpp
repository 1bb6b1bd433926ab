#include "spool/process_status.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace gpuprof::spool {

bool read_small_file(const char* path, char* buffer, uint32_t size) {
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  ssize_t length = read(descriptor, buffer, size - 1);
  close(descriptor);
  if (length <= 0) return false;
  if (buffer[length - 1] == '\n') --length;
  buffer[length] = '\0';
  return true;
}

std::optional<ProcessStatus> process_status(int32_t pid) {
  std::array<char, 32> path{"/proc/self/stat"};
  if (pid != 0) std::snprintf(path.data(), path.size(), "/proc/%d/stat", pid);
  std::array<char, 1024> line{};
  if (!read_small_file(path.data(), line.data(), line.size())) return std::nullopt;

  // The second field is the name, which may hold anything.
  enum { kState = 3, kParent = 4, kThreads = 20, kStartTime = 22 };
  ProcessStatus status;
  const char* at = std::strrchr(line.data(), ')');
  for (int field = kState; field <= kStartTime; ++field) {
    at = at != nullptr ? std::strchr(at, ' ') : nullptr;
    if (at == nullptr) return std::nullopt;
    const uint64_t number = std::strtoull(++at, nullptr, 10);
    if (field == kState) status.is_zombie = *at == 'Z' || *at == 'X';
    if (field == kParent) status.parent_pid = static_cast<int32_t>(number);
    // The main thread can end before the others.
    if (field == kThreads && number > 1) status.is_zombie = false;
    if (field == kStartTime) status.start_ticks = number;
  }
  return status;
}

uint64_t own_pid_namespace() {
  struct stat status {};
  return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

}  // namespace gpuprof::spool
