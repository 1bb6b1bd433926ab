#include "record/gpu/other_processes.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

namespace gpuprof::record {
namespace {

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
    if (device.index == poll.device)
      uuids.insert(uuids.end(), device.uuids.begin(), device.uuids.end());
  }
  OwnUsers own;
  for (const auto& entry : catalog.processes()) {
    const ProcessFacts& process = entry.second;
    const spool::Timestamp end = process.status.ended_at;
    if (process.status.identity.started_at > poll.time + kStartUpMargin ||
        !process.has_initialized_cuda() || (end != 0 && end + kListedAfterExit < poll.time))
      continue;
    const auto listed = std::ranges::find_if(poll.users, [&](const auto& user) {
      return user.pid > 1 && std::cmp_equal(user.pid, process.pid());
    });
    if (listed != poll.users.end()) {
      listed->owner = GpuUsers::Owner::kOurs;
      continue;
    }
    const auto may_be_it = [&](uint32_t number) {
      const auto device = process.devices.find(number);
      return device == process.devices.end() || std::ranges::count(uuids, device->second.uuid) > 0;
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
  std::ranges::sort(unknown, std::greater<>());
  const size_t excluded =
      std::min(unknown.size(), own_at_most + (poll.may_list_mps_server ? 1 : 0));
  others.insert(others.end(), unknown.begin() + static_cast<ptrdiff_t>(excluded), unknown.end());

  MetricValues values;
  if (others.empty() && !is_complete) return values;
  values[Metric::kOtherProcesses] = others.size();
  if (poll.has_usage)
    values[Metric::kOtherProcessesSm] =
        std::min(std::accumulate(others.begin(), others.end(), 0.0), 100.0);
  return values;
}

}  // namespace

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
    for (std::deque<GpuUsers>* waiting : {&undecided_, &recent_}) {
      std::ranges::move(*waiting, std::back_inserter(due));
      waiting->clear();
    }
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
