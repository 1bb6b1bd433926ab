#include "record/control/session_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "base/error.h"

namespace gpuprof::record {

// Not under TMPDIR or XDG_RUNTIME_DIR, which differ between a job and a login to its node.
std::string session_folder() {
  const char* chosen = std::getenv("GPUPROF_SESSION_DIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : fmt::format("/tmp/gpuprof-{}", geteuid());
}

bool check_private(const std::string& folder) {
  struct stat status {};
  if (lstat(folder.c_str(), &status) != 0) return false;
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077) != 0) {
    fail("{} is not a folder private to this user; remove it, or set GPUPROF_SESSION_DIR", folder);
  }
  return true;
}

}  // namespace gpuprof::record
