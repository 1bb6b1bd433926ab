#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <vector>

#include "machine/nvml/processes.h"
#include "record/drain/catalog.h"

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

/// Works out how many of a GPU's users are not the target's, and how busy they are. Where pids do
/// not tell, it counts: the users beyond those that the target can account for are others. So it
/// gives the least that is certain, and nothing where even that is not known.
class OtherProcessCounter {
 public:
  struct Sample {
    spool::Timestamp time = 0;
    uint32_t device = 0;
    MetricValues values;
  };

  /// Takes new polls, and evaluates the earlier ones that are decided by now. The spool must be
  /// drained between calls, so that the catalog knows each process that a poll can have seen.
  std::vector<Sample> update(std::vector<GpuUsers> polls, const Catalog& catalog, bool is_last);

 private:
  size_t most_descendants_ = 0;
  std::deque<GpuUsers> recent_;
  /// These depend on which GPUs each process uses, and CUPTI may tell that only at its exit.
  std::deque<GpuUsers> undecided_;
};

}  // namespace gpuprof::record
