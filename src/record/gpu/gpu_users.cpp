#include "record/gpu/gpu_users.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "base/text.h"
#include "inject/spool/process_status.h"
#include "machine/nvml/local_pids.h"

namespace gpuprof::record {
namespace {

using Owner = GpuUsers::Owner;

/// Our descendants are ours. Unknown if /proc does not know the pid.
Owner owner_of(int32_t pid) {
  for (bool is_first = true; pid != getpid(); is_first = false) {
    const auto status = pid > 0 ? spool::process_status(pid) : std::nullopt;
    // A parent that has just ended tells nothing either.
    if (!status) return is_first || pid > 1 ? Owner::kUnknown : Owner::kOther;
    pid = status->parent_pid;
  }
  return Owner::kOurs;
}

bool is_mps_server(unsigned pid) {
  // The kernel keeps 15 characters of nvidia-cuda-mps-server.
  return try_read_file(fmt::format("/proc/{}/comm", pid))
      .value_or("")
      .starts_with("nvidia-cuda-mps");
}

size_t count_descendants() {
  size_t count = 0;
  std::error_code error;
  std::filesystem::directory_iterator entry("/proc", error);
  for (; !error && entry != std::filesystem::directory_iterator(); entry.increment(error)) {
    const std::optional<int64_t> pid = parse_integer(entry->path().filename().native());
    if (pid && *pid != getpid() && owner_of(static_cast<int32_t>(*pid)) == Owner::kOurs) ++count;
  }
  return count;
}

}  // namespace

std::optional<GpuUsers> poll_users(machine::ProcessWatcher& watcher, uint32_t device,
                                   bool counts_descendants) {
  std::optional<std::vector<machine::GpuProcess>> listed = watcher.look();
  if (!listed) return std::nullopt;
  const std::vector<unsigned> clients = watcher.mps_clients();
  for (const unsigned pid : clients) {
    if (std::ranges::count(*listed, pid, &machine::GpuProcess::pid) == 0) listed->push_back({pid});
  }
  const auto is_server = [](const auto& process) { return is_mps_server(process.pid); };
  const bool has_named_server = std::erase_if(*listed, is_server) > 0;
  // The driver charges the clients' work to their server.
  const bool has_mps = has_named_server || !clients.empty();
  GpuUsers poll{spool::read_clock(),         device, {}, watcher.has_usage() && !has_mps, has_mps,
                has_mps && !has_named_server};
  for (const machine::GpuProcess& process : *listed) {
    if (process.pid == 0 || process.pid > INT32_MAX) continue;
    const Owner owner = machine::is_local_pid(process.pid)
                            ? owner_of(static_cast<int32_t>(process.pid))
                            : Owner::kUnknown;
    poll.users.push_back({process.pid, owner, static_cast<double>(process.sm.value_or(0))});
  }
  if (counts_descendants && poll.count(Owner::kUnknown) > 0) poll.descendants = count_descendants();
  return poll;
}

}  // namespace gpuprof::record
