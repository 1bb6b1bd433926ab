#pragma once

// A graph is made in two passes. The first goes in the host's order and adds what the calls ask
// for. The second goes in the order in which things happened, and adds what only that shows.

#include "analysis/replay/schedule.h"

namespace gpuprof::analysis::replay {

struct Draft {
  struct Entry {
    /// A call's time still includes what it waited for.
    Node node;
    /// Its place in the second pass. It is never before that of its launch or previous call.
    Nanos order{};
    StreamId stream = kNone<StreamId>;
    /// Where its edges start.
    uint32_t first_link = 0;
    /// For a launch, how many operations it queues.
    uint32_t op_count = 0;
    /// Waiting is all that the call is for.
    bool only_waits = false;
  };
  struct Link {
    uint32_t from;
    EdgeKind kind;
    /// It holds only if the times agree.
    bool is_guess;
  };

  std::vector<Entry> entries;
  std::vector<Link> links;
};

Draft draft_graph(const Schedule& schedule, const Piece& piece);
Graph complete(const Draft& draft, const Schedule& schedule, const Piece& piece);

}  // namespace gpuprof::analysis::replay
