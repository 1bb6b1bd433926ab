// The collector reaches a process through its environment. This notices when that chain breaks.

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "inject/runtime/hook_api.h"
#include "inject/runtime/process.h"

namespace gpuprof::collector {
namespace {

constexpr std::string_view kCollectorName = "libgpuprof_collector";

/// Whether reading at an address would fault. It asks the kernel once for each page in a row.
class PageProbe {
 public:
  bool can_read(const void* address) {
    constexpr uintptr_t kSmallestPage = 4096;
    const uintptr_t page = reinterpret_cast<uintptr_t>(address) & ~(kSmallestPage - 1);
    if (page == 0) return false;
    // The kernel reads the mask before it refuses the operation.
    constexpr int kNoOperation = -1;
    if (page != readable_ &&
        syscall(SYS_rt_sigprocmask, kNoOperation, page, nullptr, sizeof(uint64_t)) != 0 &&
        errno == EFAULT)
      return false;
    readable_ = page;
    return true;
  }

 private:
  uintptr_t readable_ = 0;
};

/// Empty if it is not set. exec fails cleanly on a bad pointer, so this must not crash on one.
std::string_view value_in(char* const* environment, std::string_view name) {
  PageProbe array;
  PageProbe strings;
  for (; array.can_read(environment) && *environment != nullptr; ++environment) {
    const char* entry = *environment;
    if (strings.can_read(entry) && std::strncmp(entry, name.data(), name.size()) == 0 &&
        entry[name.size()] == '=')
      return entry + name.size() + 1;
  }
  return {};
}

bool names_library(char* const* environment, std::string_view variable, std::string_view library) {
  return value_in(environment, variable).find(library) != std::string_view::npos;
}

/// access() judges by the real user, whose rights are all that is left after exec.
bool can_reach_spool(char* const* environment) {
  const std::string_view descriptor = value_in(environment, spool::kDescriptorVariable);
  return value_in(environment, spool::kPathVariable) == attachment.spool_name &&
         (access(attachment.spool_name, R_OK | W_OK) == 0 ||
          (!descriptor.empty() && access(descriptor.data(), R_OK | W_OK) == 0));
}

bool will_be_recorded(char* const* environment) {
  return (!settings().injects_nvtx ||
          names_library(environment, spool::kNvtxVariable, kCollectorName)) &&
         (!settings().injects_cuda ||
          names_library(environment, spool::kCudaVariable, kCollectorName)) &&
         names_library(environment, "LD_PRELOAD", "libgpuprof_osrt") &&
         can_reach_spool(environment);
}

}  // namespace

void gpuprof_count_if_cleared(const char* variable) {
  const std::string_view name = variable;
  const bool is_ours = (settings().injects_nvtx && name == spool::kNvtxVariable) ||
                       (settings().injects_cuda && name == spool::kCudaVariable);
  if (!is_ours) return;
  // Each library that embeds NVTX asks.
  static std::atomic<pid_t> counted_in = 0;
  if (const pid_t pid = getpid(); counted_in.exchange(pid) != pid)
    attachment.header->count(spool::kClearedEnvironments, program_invocation_short_name);
}

bool gpuprof_count_if_unfollowed(const char* program, char* const* environment) {
  const spool::ErrnoAndCancelGuard guard;
  const std::string_view path = program != nullptr ? program : "";
  const std::string_view name = path.substr(path.rfind('/') + 1);
  // Python's ctypes runs it with a bare environment to find a library. It starts nothing else.
  if (name == "ldconfig" || will_be_recorded(environment)) return false;
  attachment.header->count(spool::kUnfollowedPrograms, name);
  return true;
}

void gpuprof_uncount_unfollowed() {
  --attachment.header->tallies[spool::kUnfollowedPrograms].count;
}

}  // namespace gpuprof::collector
