#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "inject/spool/clock.h"
#include "machine/nvml/processes.h"

namespace gpuprof::record {

/// The processes that NVML listed on a GPU at one time.
struct GpuUsers {
  /// As far as the pid tells, which it does only outside a container.
  enum class Owner : uint8_t { kOurs, kOther, kUnknown };
  struct User {
    unsigned pid = 0;
    Owner owner = Owner::kUnknown;
    double sm_percent = 0;
  };

  size_t count(Owner owner) const { return std::ranges::count(users, owner, &User::owner); }

  spool::Timestamp time = 0;
  /// NVML's number.
  uint32_t device = 0;
  /// Without an MPS server that could be told by its name.
  std::vector<User> users;
  bool has_usage = false;
  /// An MPS server works for others here, so the list may not show them all.
  bool has_mps = false;
  /// That server may be among the users.
  bool may_list_mps_server = false;
  /// The target's living processes, if they were asked for and some user's owner is unknown.
  size_t descendants = 0;
};

/// Nothing if the driver does not list them.
std::optional<GpuUsers> poll_users(machine::ProcessWatcher& watcher, uint32_t device,
                                   bool counts_descendants);

}  // namespace gpuprof::record
