#include "machine/nvml/local_pids.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"

namespace gpuprof::machine {
namespace {

bool is_in_host_pid_namespace() {
  // The kernel's PROC_PID_INIT_INO.
  constexpr ino_t kHostNamespace = 0xEFFFFFFC;
  struct stat status {};
  return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino == kHostNamespace;
}

bool has_gpu_open(unsigned pid) {
  return std::ranges::any_of(list_numbers(fmt::format("/proc/{}/fd", pid)), [pid](int file) {
    return link_target(fmt::format("/proc/{}/fd/{}", pid, file)).starts_with("/dev/nvidia");
  });
}

bool has_name(unsigned pid, std::string_view name) {
  const std::string command = try_read_file(fmt::format("/proc/{}/cmdline", pid)).value_or("");
  const std::string_view program = std::string_view(command).substr(0, command.find('\0'));
  return (!program.empty() && (program.starts_with(name) || name.starts_with(program))) ||
         link_target(fmt::format("/proc/{}/exe", pid)) == name;
}

}  // namespace

bool is_local_pid(unsigned pid) { return pid > 1 && is_in_host_pid_namespace(); }

bool names_unrelated_process(unsigned pid, std::string_view name) {
  if (is_local_pid(pid) || !has_name(pid, name)) return false;
  // Newer drivers do give a container its own pids. NVML itself opens the GPU in this process.
  return pid == 1 || pid == static_cast<unsigned>(getpid()) || !has_gpu_open(pid);
}

}  // namespace gpuprof::machine
