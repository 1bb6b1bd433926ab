#pragma once

#include "analysis/ranks/rank_summary.h"

namespace gpuprof::analysis::ranks {

/// A rank's collectives in a group.
struct Member {
  /// Its place among the job's ranks.
  uint32_t rank = 0;
  /// Places in RankSummary::runs, in order.
  std::vector<uint32_t> runs = {};
};

/// Collectives that may be the same on several ranks.
struct Group {
  Operation operation = Operation::kOther;
  /// True if the trace says that all members take part in each of them.
  bool is_certain = false;
  /// In order of rank, but with the one that has the most collectives first if it is certain.
  std::vector<Member> members = {};
};

/// By communicator and operation. Those whose ends say most about the clocks come first.
std::vector<Group> group_collectives(const std::vector<RankSummary>& ranks);

}  // namespace gpuprof::analysis::ranks
