#include "record/gpu/gpu_users.h"

#include <unistd.h>

#include <numeric>

#include "base/text/text.h"
#include "inject/spool/process_status.h"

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
  return std::ranges::count_if(list_numbers("/proc"), [](int pid) {
    return pid != getpid() && owner_of(pid) == Owner::kOurs;
  });
}

/// The driver lists a process until it has freed its memory, which can take seconds.
constexpr int64_t kListedAfterExit = 10 * spool::kSecond;
/// Where pids do not tell, a poll waits this long, and the processes that start meanwhile count
/// too. So a job's ranks are not taken for others while they are starting.
constexpr int64_t kStartUpMargin = 2 * spool::kSecond;
constexpr size_t kMostUndecidedPolls = 100'000;

/// How many of the users of unknown owner can be the target's processes.
struct OwnUsers {
  /// Those known to have a context on the GPU.
  size_t with_context = 0;
  /// Also those whose contexts are not all known, and never will be.
  size_t at_most = 0;
  /// Also those whose context there may yet be reported.
  size_t until_exit = 0;
};

bool may_lack_records(const ProcessFacts& process) {
  return process.status.cut_off != 0 || process.devices.empty() || !process.notes.empty() ||
         std::ranges::any_of(process.status.tallies, [](uint64_t count) { return count != 0; });
}

/// Also marks the users that have a CUDA process's own pid, as newer drivers give in a container.
OwnUsers count_own_users(GpuUsers& poll, const Catalog& catalog) {
  std::vector<std::string> uuids = {""};
  for (const MachineFacts::Device& device : catalog.machine().devices) {
    if (device.index == poll.device) append(uuids, device.uuids);
  }
  OwnUsers own;
  for (const auto& entry : catalog.processes()) {
    const ProcessFacts& process = entry.second;
    const spool::Timestamp end = process.status.ended_at;
    if (process.status.identity.started_at > poll.time + kStartUpMargin ||
        !process.has_initialized_cuda() || (end != 0 && end + kListedAfterExit < poll.time))
      continue;
    const auto has_its_pid = [&](auto& user) {
      return user.pid > 1 && std::cmp_equal(user.pid, process.pid());
    };
    if (GpuUsers::User* listed = find_first(poll.users, has_its_pid)) {
      listed->owner = GpuUsers::Owner::kOurs;
      continue;
    }
    const auto may_be_it = [&](uint32_t number) {
      return !process.devices.contains(number) || holds(uuids, process.devices.at(number).uuid);
    };
    const bool has_context = std::ranges::any_of(
        process.contexts, [&](const auto& context) { return may_be_it(context.second.device); });
    const auto is_this_gpu = [&](const auto& device) { return may_be_it(device.first); };
    const bool sees_it =
        has_context || process.devices.empty() || std::ranges::any_of(process.devices, is_this_gpu);
    if (has_context) ++own.with_context;
    if (has_context || (sees_it && (end == 0 || may_lack_records(process)))) ++own.until_exit;
    if (has_context || (sees_it && end != 0 && may_lack_records(process))) ++own.at_most;
  }
  return own;
}

MetricValues other_users(const GpuUsers& poll, size_t own_at_most, size_t own_with_context) {
  using enum GpuUsers::Owner;
  // Some process of the target's may use CUDA unseen.
  if (poll.count(kOurs) == 0) own_at_most = std::max<size_t>(own_at_most, 1);
  std::vector<double> unknown;
  std::vector<double> others;
  bool is_complete = !poll.has_mps;
  for (const GpuUsers::User& user : poll.users) {
    if (user.owner != kOurs) (user.owner == kOther ? others : unknown).push_back(user.sm_percent);
    // Under gVisor it stands for any number of processes.
    is_complete &= user.pid != 1;
  }
  is_complete &= unknown.size() <= own_with_context;
  // The busiest may be ours.
  sort_largest_first(unknown, std::identity());
  const size_t excluded =
      std::min(unknown.size(), own_at_most + (poll.may_list_mps_server ? 1 : 0));
  append(others, std::span(unknown).subspan(excluded));

  MetricValues values;
  if (others.empty() && !is_complete) return values;
  values[Metric::kOtherProcesses] = others.size();
  if (poll.has_usage)
    values[Metric::kOtherProcessesSm] =
        std::min(std::accumulate(others.begin(), others.end(), 0.0), 100.0);
  return values;
}

}  // namespace

std::optional<GpuUsers> poll_users(machine::ProcessWatcher& watcher, uint32_t device,
                                   bool counts_descendants) {
  std::optional<std::vector<machine::GpuProcess>> listed = watcher.look();
  if (!listed) return std::nullopt;
  const std::vector<unsigned> clients = watcher.mps_clients();
  for (const unsigned pid : clients) {
    if (find_by(*listed, &machine::GpuProcess::pid, pid) == nullptr) listed->push_back({pid});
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

std::vector<OtherProcessCounter::Sample> OtherProcessCounter::update(std::vector<GpuUsers> polls,
                                                                     const Catalog& catalog,
                                                                     bool is_last) {
  std::vector<GpuUsers> due;
  const spool::Timestamp now = spool::read_clock();
  while (!recent_.empty() && (recent_.front().time + kStartUpMargin < now ||
                              recent_.front().count(GpuUsers::Owner::kUnknown) == 0)) {
    due.push_back(std::move(recent_.front()));
    recent_.pop_front();
  }
  for (GpuUsers& poll : polls) {
    most_descendants_ = std::max(most_descendants_, poll.descendants);
    recent_.push_back(std::move(poll));
  }
  if (is_last) {
    for (std::deque<GpuUsers>* waiting : {&undecided_, &recent_})
      append(due, std::exchange(*waiting, {}));
  }
  std::vector<Sample> samples;
  for (GpuUsers& poll : due) {
    OwnUsers own = count_own_users(poll, catalog);
    // Without CUPTI, any of the target's processes may be on the GPU, even one that has just ended.
    if (most_descendants_ > 0) own = {0, most_descendants_, most_descendants_};
    const MetricValues values = other_users(poll, own.until_exit, own.with_context);
    if (!is_last && values.values != other_users(poll, own.at_most, own.with_context).values) {
      if (undecided_.size() < kMostUndecidedPolls) undecided_.push_back(std::move(poll));
    } else {
      samples.push_back({poll.time, poll.device, values});
    }
  }
  return samples;
}

}  // namespace gpuprof::record
