#include "inject/spool/process_status.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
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

namespace {

struct flock life_lock_of(uint32_t serial) {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_whence = SEEK_SET;
  lock.l_start = serial;
  lock.l_len = 1;
  return lock;
}

std::optional<bool> is_life_lock_held(int descriptor, uint32_t serial) {
  struct flock lock = life_lock_of(serial);
  if (fcntl(descriptor, F_OFD_GETLK, &lock) != 0) return std::nullopt;
  return lock.l_type != F_UNLCK;
}

}  // namespace

// The lock belongs to the open file, which a mapping keeps open. Children must not inherit that.
bool take_life_lock(const char* spool_path, uint32_t serial) {
  int descriptor = open(spool_path, O_RDWR | O_CLOEXEC);
  if (descriptor < 0) return false;
  struct flock lock = life_lock_of(serial);
  void* page = fcntl(descriptor, F_OFD_SETLK, &lock) == 0
                   ? mmap(nullptr, 1, PROT_NONE, MAP_SHARED, descriptor, 0)
                   : MAP_FAILED;
  close(descriptor);
  if (page == MAP_FAILED || madvise(page, 1, MADV_DONTFORK) != 0) return false;
  // A sandbox's kernel might drop the lock with the descriptor.
  descriptor = open(spool_path, O_RDWR | O_CLOEXEC);
  if (descriptor < 0) return false;
  const bool is_held = is_life_lock_held(descriptor, serial) == true;
  close(descriptor);
  return is_held;
}

bool is_gone(const ProcessIdentity& identity, int spool_descriptor) {
  if (identity.has_life_lock != 0)
    return is_life_lock_held(spool_descriptor, identity.serial) == false;
  static const uint64_t kOurNamespace = own_namespace(Namespace::kPid);
  if (identity.pid_namespace != kOurNamespace && identity.pid_namespace != 0) return false;
  const std::optional<ProcessStatus> status = process_status(identity.pid);
  if (!status) return kill(identity.pid, 0) != 0 && errno == ESRCH;
  return status->is_zombie ||
         (identity.start_ticks != 0 && status->start_ticks != identity.start_ticks);
}

// With the same image, it is a second copy of the collector in one process.
bool replaces(const ProcessIdentity& later, const ProcessIdentity& earlier) {
  const bool has_same_pid = later.pid == earlier.pid &&
                            later.pid_namespace == earlier.pid_namespace &&
                            (earlier.pid_namespace != 0 || earlier.has_life_lock == 0);
  return has_same_pid && later.image != earlier.image;
}

}  // namespace gpuprof::spool
