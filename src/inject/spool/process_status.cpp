#include "inject/spool/process_status.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "inject/spool/clock.h"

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

namespace {

constexpr const char* kTimeOffsets = "/proc/self/timens_offsets";

std::optional<ProcessStatus> read_status(const char* path) {
  std::array<char, 1024> line{};
  if (!read_small_file(path, line.data(), line.size())) return std::nullopt;

  // The second field is the name, which may hold anything.
  enum { kState = 3, kParent = 4, kThreads = 20, kStartTime = 22 };
  ProcessStatus status;
  const char* at = std::strrchr(line.data(), ')');
  for (int field = kState; field <= kStartTime; ++field) {
    at = at != nullptr ? std::strchr(at, ' ') : nullptr;
    if (at == nullptr) return std::nullopt;
    const uint64_t number = std::strtoull(++at, nullptr, 10);
    if (field == kState) status.is_zombie = *at == 'Z' || *at == 'X';
    if (field == kState) status.is_stopped = *at == 'T' || *at == 't';
    if (field == kParent) status.parent_pid = static_cast<int32_t>(number);
    // The main thread can end before the others.
    if (field == kThreads && number > 1) status.is_zombie = false;
    if (field == kStartTime) status.start_ticks = number;
  }
  return status;
}

bool has_shifted_clocks() {
  std::array<char, 128> offsets{};
  return read_small_file(kTimeOffsets, offsets.data(), offsets.size()) &&
         std::strpbrk(offsets.data(), "123456789") != nullptr;
}

}  // namespace

std::optional<ProcessStatus> process_status(int32_t pid) {
  std::array<char, 48> path{};
  if (pid != 0) {
    std::snprintf(path.data(), path.size(), "/proc/%d/stat", pid);
    return read_status(path.data());
  }
  // A start time that others see differently would have them take this process for dead. qemu makes
  // one up in /proc/self/stat, and a time namespace shifts it.
  std::snprintf(path.data(), path.size(), "/proc/self/task/%d/stat", getpid());
  std::optional<ProcessStatus> status = read_status(path.data());
  if (status && has_shifted_clocks()) status->start_ticks = 0;
  return status;
}

// Its first line is "monotonic SECONDS NANOSECONDS".
int64_t own_time_namespace_offset() {
  std::array<char, 128> offsets{};
  if (!read_small_file(kTimeOffsets, offsets.data(), offsets.size())) return 0;
  char* at = offsets.data() + std::strcspn(offsets.data(), " ");
  const int64_t seconds = std::strtoll(at, &at, 10);
  return seconds * kSecond + std::strtoll(at, nullptr, 10);
}

uint64_t own_namespace(Namespace kind) {
  const char* path = kind == Namespace::kPid ? "/proc/self/ns/pid" : "/proc/self/ns/time";
  struct stat status {};
  return stat(path, &status) == 0 ? status.st_ino : 0;
}

}  // namespace gpuprof::spool
