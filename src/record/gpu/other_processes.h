#pragma once

#include <deque>
#include <vector>

#include "record/drain/catalog.h"
#include "record/gpu/gpu_users.h"

namespace gpuprof::record {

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
