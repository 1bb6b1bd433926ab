#include "inject/spool/liveness.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <optional>

#include "inject/spool/process_status.h"

namespace gpuprof::spool {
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
